import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.ref.Reference;

/** Rests in a call from native code until its input ends. It needs JDK 22, so it runs as source. */
public final class Upcall {
    private Upcall() {}

    static final class BelowUpcall {}

    public static void main(String[] args) throws Throwable {
        Object held = new BelowUpcall();
        Linker linker = Linker.nativeLinker();
        MethodHandle rest =
                MethodHandles.lookup().findStatic(Upcall.class, "rest", MethodType.methodType(void.class));
        MemorySegment stub = linker.upcallStub(rest, FunctionDescriptor.ofVoid(), Arena.global());
        linker.downcallHandle(stub, FunctionDescriptor.ofVoid()).invokeExact();
        Reference.reachabilityFence(held);
    }

    private static void rest() {
        try {
            System.gc();
            Thread.sleep(500);
            System.out.println("ready");
            System.in.read();
        } catch (IOException | InterruptedException e) {
            throw new AssertionError(e);
        }
    }
}
