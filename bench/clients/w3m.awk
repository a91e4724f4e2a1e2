# Writes a long report in HTML, with nested tables, lists and links, for w3m to lay out.
function words(count,    text) {
    for (text = ""; count > 0; count--) {
        seed = seed * 48271 % 2147483647
        text = text " " substr("themeasureofallcollectedheaps", 1 + seed % 20, 2 + seed % 7)
    }
    return text
}
BEGIN {
    seed = 1
    print "<html><body>"
    for (section = 0; section < 150 * size; section++) {
        print "<h2 id=s" section ">" words(4) "</h2><p>" words(120) "</p><table border=1>"
        for (row = 0; row < 12; row++)
            print "<tr><td><a href='#s" section "'>" words(2) "</a><td><b>" words(6) "</b><td>" \
                (row % 6 ? words(9) : "<table><tr><td>" words(3) "<td><ul><li>" words(5) "</ul></table>")
        print "</table>"
    }
    print "</body></html>"
}
