package soak;

import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Proxy;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;

/** Defines classes in new loaders, runs them, and drops them for the collector to unload. */
final class Loading extends Activity {
    private final byte[] bytes;

    Loading() throws IOException {
        super(1);
        try (InputStream file = Loading.class.getResourceAsStream("Plugin.class")) {
            bytes = file.readAllBytes();
        }
    }

    private static final class Loader extends ClassLoader {
        Loader() {
            super(null);
        }

        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    @Override
    @SuppressWarnings("unchecked")
    void step(int round) throws ReflectiveOperationException {
        Class<?> loaded = new Loader().define(bytes);
        UnaryOperator<Object> plugin = (UnaryOperator<Object>) loaded.getConstructor().newInstance();
        // From here the needle is held by a static field of a class that only an instance keeps.
        plugin.apply(plant(0));
        if (round % 4 == 0) {
            Class<?>[] interfaces = {Supplier.class};
            Proxy.newProxyInstance(loaded.getClassLoader(), interfaces, (proxy, method, args) -> null);
        }
        release((Needle) plugin.apply(null));
    }
}
