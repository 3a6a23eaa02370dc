package workload;

import com.sun.source.util.JavacTask;
import com.sun.source.util.TaskEvent;
import com.sun.source.util.TaskListener;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.ToolProvider;

/** Runs javac, and holds it half-way through a compile. It talks as {@link Main} does. */
public final class Compile implements TaskListener {
    private static final int CLASSES = 200;
    private static final String SOURCE =
            "import java.util.*; import java.util.stream.*;"
                    + "class C%d { Map<String, List<C%d>> index = new TreeMap<>();"
                    + "  List<String> names(int least) { return index.entrySet().stream()"
                    + "    .filter(e -> e.getValue().size() > least).map(e -> e.getKey() + least)"
                    + "    .collect(Collectors.toList()); } }";

    private int analysed;

    private Compile() {}

    public static void main(String[] args) throws IOException {
        List<JavaFileObject> sources = new ArrayList<>();
        for (int i = 0; i < CLASSES; i++) {
            String text = String.format(SOURCE, i, (i + 1) % CLASSES);
            URI name = URI.create("string:///C" + i + ".java");
            sources.add(new SimpleJavaFileObject(name, JavaFileObject.Kind.SOURCE) {
                @Override
                public CharSequence getCharContent(boolean ignoreEncodingErrors) {
                    return text;
                }
            });
        }
        JavacTask task = (JavacTask) ToolProvider.getSystemJavaCompiler()
                .getTask(null, null, null, List.of("-proc:none"), null, sources);
        task.addTaskListener(new Compile());
        task.analyze();
    }

    @Override
    public void finished(TaskEvent event) {
        if (event.getKind() == TaskEvent.Kind.ANALYZE && ++analysed == CLASSES / 2) {
            try {
                serve();
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }

    /** Answers every line with a collection. */
    private static void serve() throws IOException {
        BufferedReader commands =
                new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        System.out.println("ready");
        while (commands.readLine() != null) {
            System.gc();
            System.out.println("done");
        }
        Runtime.getRuntime().halt(0);
    }
}
