import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.PrintStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/**
 * Answers each line of its input with one line from a {@code Probe}.
 *
 * <p>The Serviceability Agent keeps offsets in static fields, so each question gets its own copy of
 * the classes. No case can then affect another.
 */
public final class Server extends ClassLoader {
    private static final Module AGENT = ModuleLayer.boot().findModule("jdk.hotspot.agent").get();

    private final int number;

    private Server(int number) {
        this.number = number;
    }

    public static void main(String[] arguments) throws IOException, ReflectiveOperationException {
        PrintStream answers = System.out;
        Thread.setDefaultUncaughtExceptionHandler((thread, cause) -> cause.printStackTrace(answers));
        // SA closes descriptor 0 as it leaves a core without a CDS archive. So the input is opened
        // again, and a spare file takes that place before any other can.
        BufferedReader questions = Files.newBufferedReader(Path.of("/dev/stdin"));
        List<InputStream> spares = new ArrayList<>();
        for (int number = 0; ; number++) {
            String question = questions.readLine();
            if (question == null) {
                return;
            }
            ByteArrayOutputStream chatter = new ByteArrayOutputStream();
            System.setOut(new PrintStream(chatter, true));
            System.setErr(System.out);
            Object answer = new Server(number).loadClass("Probe")
                    .getMethod("answer", String.class, ByteArrayOutputStream.class)
                    .invoke(null, question, chatter);
            spares.add(new FileInputStream("/dev/null"));
            answers.println("\nanswer " + answer);
        }
    }

    @Override
    protected synchronized Class<?> loadClass(String name, boolean resolve)
            throws ClassNotFoundException {
        boolean isAgent = name.startsWith("sun.jvm.hotspot.");
        if (!isAgent && !name.startsWith("Probe")) {
            return super.loadClass(name, resolve);
        }
        Class<?> loaded = findLoadedClass(name);
        if (loaded != null) {
            return loaded;
        }
        // A module gives the classes of its patch first.
        Module home = isAgent ? AGENT : Server.class.getModule();
        try (InputStream file = home.getResourceAsStream(name.replace('.', '/') + ".class")) {
            if (file == null) {
                throw new ClassNotFoundException(name);
            }
            byte[] bytes = file.readAllBytes();
            return defineClass(name, bytes, 0, bytes.length);
        } catch (IOException cause) {
            throw new ClassNotFoundException(name, cause);
        }
    }

    /** One file can be the native library of only one loader. */
    @Override
    protected String findLibrary(String name) {
        String file = System.mapLibraryName(name);
        Path copy = Path.of(number + file).toAbsolutePath();
        try {
            return Files.copy(Path.of(System.getProperty("java.home"), "lib", file), copy).toString();
        } catch (IOException cause) {
            throw new UncheckedIOException(cause);
        }
    }
}
