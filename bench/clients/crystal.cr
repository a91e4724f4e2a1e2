# A small service, whose types the compiler infers along with those of the libraries that it uses.
require "csv"
require "http/server"
require "json"
require "option_parser"
require "uri"

record Order, customer : String, lines : Hash(String, Float64) do
  include JSON::Serializable
end

class Ledger
  include HTTP::Handler

  @orders = [] of Order

  def call(context)
    if body = context.request.body
      @orders << Order.from_json(body)
    end
    CSV.build(context.response) do |csv|
      @orders.group_by(&.customer).each { |name, orders| csv.row name, orders.sum(&.lines.values.sum) }
    end
  end
end

port = 8080
OptionParser.parse { |parser| parser.on("--port N", "Where to listen") { |n| port = n.to_i } }
HTTP::Server.new([HTTP::LogHandler.new, Ledger.new]).listen("127.0.0.1", port)
