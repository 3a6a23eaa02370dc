package workload;

import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Array;
import java.util.ArrayList;
import java.util.List;

/** Classes that can be unloaded, each with an object that only its static field holds. */
public final class Loaders {
    static final String HALF_A_PAIR = "\ud83d\ude00 half \ud83d\u65e5\u672c \ud83d\ude00";
    static final List<Object> HELD = new ArrayList<>();

    private Loaders() {}

    static final class InHeldClass {}

    static final class InDroppedClass {}

    static final class InDroppedLoader {}

    /** It is defined several times over. */
    public static final class Body {
        public static Object kept;

        private Body() {}
    }

    private static Class<?> holding(Class<?> body, Object kept) throws ReflectiveOperationException {
        body.getField("kept").set(null, kept);
        return body;
    }

    /** By reflection, since JDK 11 has no hidden classes. */
    private static Class<?> hidden(byte[] bytes) throws ReflectiveOperationException {
        Object options = Array.newInstance(Class.forName(MethodHandles.Lookup.class.getName() + "$ClassOption"), 0);
        Object lookup = MethodHandles.Lookup.class
                .getMethod("defineHiddenClass", byte[].class, boolean.class, options.getClass())
                .invoke(MethodHandles.lookup(), bytes, true, options);
        return ((MethodHandles.Lookup) lookup).lookupClass();
    }

    /** A class file with nothing but a name, which javac would not accept. */
    private static byte[] classFile(String name) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        DataOutputStream out = new DataOutputStream(bytes);
        out.writeInt(0xcafebabe);
        out.writeInt(55);
        out.writeShort(5);
        int index = 1;
        for (String text : List.of(name, "java/lang/Object")) {
            out.writeByte(1);
            out.writeUTF(text);
            out.writeByte(7);
            out.writeShort(index);
            index += 2;
        }
        for (int value : new int[] {0x21, 2, 4, 0, 0, 0, 0}) {
            out.writeShort(value);
        }
        return bytes.toByteArray();
    }

    private static void define() throws IOException, ReflectiveOperationException {
        byte[] body;
        try (InputStream file = Loaders.class.getResourceAsStream("Loaders$Body.class")) {
            body = file.readAllBytes();
        }
        if (Runtime.version().feature() >= 15) {
            HELD.add(holding(hidden(body), new InHeldClass()));
            holding(hidden(body), new InDroppedClass());
        }
        holding(new Plugins.Loader("dropped").define(body), new InDroppedLoader());

        Class<?> odd = new Plugins.Loader("odd").define(classFile("x+0x0000000012345678"));
        java.lang.reflect.Field field = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
        field.setAccessible(true);
        HELD.add(field.getType().getMethod("allocateInstance", Class.class).invoke(field.get(null), odd));
        HELD.add(Array.newInstance(odd, 1));
        HELD.add(Array.newInstance(((Runnable) () -> {}).getClass(), 1));
    }

    public static void main(String[] args) throws IOException, ReflectiveOperationException {
        define();
        System.out.println("ready");
        System.in.read();
    }
}
