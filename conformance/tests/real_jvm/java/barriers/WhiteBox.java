package jdk.test.whitebox;

/** The few of HotSpot's testing hooks that Barriers needs. The JVM binds them by this class's name. */
public final class WhiteBox {
    static {
        registerNatives();
    }

    private static native void registerNatives();

    public native void youngGC();

    public native void concurrentGCAcquireControl0();

    public native boolean concurrentGCRunTo0(String breakpoint);

    public native void concurrentGCRunToIdle0();
}
