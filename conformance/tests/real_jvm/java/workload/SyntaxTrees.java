package workload;

import com.sun.source.util.JavacTask;
import java.io.IOException;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import javax.tools.JavaCompiler;
import javax.tools.StandardJavaFileManager;
import javax.tools.ToolProvider;

/** The heap of a real application: javac, after it has parsed the JDK's own sources. */
final class SyntaxTrees {
    /** Roughly so many bytes of source leave one object on the heap. */
    private static final int BYTES_PER_OBJECT = 11;

    private SyntaxTrees() {}

    static Object ofTheJdk(int objects) throws IOException {
        Path archive = Path.of(System.getProperty("java.home"), "lib", "src.zip");
        FileSystem zip = FileSystems.newFileSystem(archive, (ClassLoader) null);
        List<Path> sources = new ArrayList<>();
        long bytesLeft = (long) objects * BYTES_PER_OBJECT;
        try (Stream<Path> all = Files.walk(zip.getPath("/"))) {
            for (Path path : (Iterable<Path>) all.sorted()::iterator) {
                if (bytesLeft > 0 && path.toString().endsWith(".java")) {
                    sources.add(path);
                    bytesLeft -= Files.size(path);
                }
            }
        }
        JavaCompiler javac = ToolProvider.getSystemJavaCompiler();
        StandardJavaFileManager files = javac.getStandardFileManager(null, null, null);
        JavacTask task = (JavacTask) javac.getTask(null, files, diagnostic -> {},
                List.of("-proc:none"), null, files.getJavaFileObjectsFromPaths(sources));
        return List.of(task, task.parse());
    }
}
