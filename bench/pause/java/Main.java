import java.util.Arrays;
import java.util.Locale;

/** The workload of ../ring.c. */
public final class Main {
    private static final int LIVE = 200_000;
    private static final int PUSHES = 2_000_000;
    private static final int MESSAGE_SIZE = 1024;

    public static void main(String[] arguments) {
        byte[][] ring = new byte[LIVE][];
        long worst = 0;
        long last = System.nanoTime();
        for (int i = 0; i < PUSHES; i++) {
            byte[] pushed = new byte[MESSAGE_SIZE];
            Arrays.fill(pushed, (byte) i);
            ring[i % LIVE] = pushed;
            long now = System.nanoTime();
            worst = Math.max(worst, now - last);
            last = now;
        }
        long sum = 0;
        for (int i = 0; i < LIVE; i++) {
            sum += ring[i][1 + i % (MESSAGE_SIZE - 1)] & 0xff;
        }
        System.out.printf(Locale.ROOT, "max_pause_ms %.3f%nchecksum %d%nversion %s%n",
                worst / 1e6, sum, System.getProperty("java.version"));
    }
}
