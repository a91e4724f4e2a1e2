/** The generator of workload.h. */
final class Lehmer {
    private long state = 1;

    int next() {
        state = state * 48271 % 2147483647;
        return (int) state;
    }
}
