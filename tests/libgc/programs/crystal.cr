# Fibers, finalizers and weak references, and a fork unless there are threads.
require "weak_ref"

class Resource
  @@finalized = Atomic(Int32).new(0)

  def self.finalized
    @@finalized.get
  end

  def finalize
    @@finalized.add(1)
  end
end

def work(name)
  kept = Array.new(200) { |i| "#{name}-#{i}" }
  weak = kept.map { |text| WeakRef.new(text) }
  300.times do |i|
    Resource.new
    Array.new(20) { |j| (i * j).to_s }
    Fiber.yield
  end
  kept.zip(weak).count { |text, reference| reference.value.same?(text) && text.starts_with?("#{name}-") }
end

{% unless flag?(:preview_mt) %}
  puts "child #{Process.fork { exit work("child") }.wait.exit_code}"
{% end %}

results = Channel(Int32).new
50.times { |n| spawn { results.send(work(n)) } }
puts "kept #{Array.new(50) { results.receive }.sum}"
GC.collect
puts "most have died: #{Resource.finalized > 13000}"
