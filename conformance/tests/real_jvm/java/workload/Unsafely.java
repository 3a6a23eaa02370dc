package workload;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Field;

/** The JDK's own Unsafe. Needs jdk.internal.misc opened to this module. */
final class Unsafely {
    private Unsafely() {}

    static MethodHandle method(String name, Class<?>... parameters) {
        try {
            Class<?> type = Class.forName("jdk.internal.misc.Unsafe");
            Object unsafe = type.getMethod("getUnsafe").invoke(null);
            return MethodHandles.lookup().unreflect(type.getMethod(name, parameters)).bindTo(unsafe);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    /** Clears a static field, even a final one. */
    static void clear(Field field) throws Throwable {
        long offset = (long) method("staticFieldOffset", Field.class).invoke(field);
        String put = Runtime.version().feature() < 12 ? "putObject" : "putReference";
        method(put, Object.class, long.class, Object.class)
                .invoke(field.getDeclaringClass(), offset, null);
    }
}
