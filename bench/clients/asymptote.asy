// Finds the contours of a landscape, and where each crosses a road.
import contour;
int size;
usersetting();

for (int round = 0; round < size; ++round) {
    real height(real x, real y) { return sin(x + round) * cos(y) + sin(x * y / 3) / 2; }
    guide[][] levels = contour(height, (0, 0), (9, 9), sequence(-4, 4) / 4, 60);
    path road = (0, 1) .. (3, 7) .. (6, 2) .. (9, 8);
    real total;
    int crossings;
    for (guide[] level : levels) {
        for (path line : level) {
            total += arclength(line);
            crossings += intersections(line, road).length;
        }
    }
    write(format("%.4f ", total), crossings);
}
