/**
 * The collector workloads in Java. Each class builds the same objects as the C file of its name,
 * which describes the workload, and arrives at the same checksum.
 *
 * <p>There are no lambdas and no joining of strings with +, as the JVM spends tens of milliseconds
 * on linking the first of either.
 */
public final class Main extends Thread {
    private final String workload;
    private long checksum;

    private Main(String workload) {
        this.workload = workload;
    }

    @Override
    public void run() {
        try {
            checksum = switch (workload) {
                case "binary-trees" -> BinaryTrees.run();
                case "gcbench" -> GcBench.run();
                case "live-tree" -> LiveTree.run();
                case "churn" -> Churn.run();
                case "splay" -> Splay.run();
                case "strings" -> Strings.run();
                case "dynamic" -> Dynamic.run();
                default -> throw new IllegalArgumentException("no workload ".concat(workload));
            };
        } catch (RuntimeException | Error failure) {
            failure.printStackTrace();
            System.exit(1);
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        if (arguments.length != 2) {
            System.err.println("usage: java Main WORKLOAD THREADS");
            System.exit(2);
        }
        Main[] jobs = new Main[Integer.parseInt(arguments[1])];
        for (int i = 0; i < jobs.length; i++) {
            jobs[i] = new Main(arguments[0]);
            jobs[i].start();
        }
        long sum = 0;
        for (Main job : jobs) {
            job.join();
            sum += job.checksum;
        }
        System.out.println("checksum ".concat(Long.toString(sum)));
        System.out.println("version ".concat(System.getProperty("java.version")));
    }
}
