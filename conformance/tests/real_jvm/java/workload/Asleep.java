package workload;

/** A program that does nothing until its input ends, like the one that a small fixture stands for. */
public final class Asleep {
    private Asleep() {}

    public static void main(String[] arguments) throws java.io.IOException {
        System.out.println("ready");
        System.in.read();
    }
}
