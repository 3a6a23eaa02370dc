import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assumptions.assumeFalse;
import static org.junit.jupiter.api.DynamicTest.dynamicTest;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.io.TempDir;

/**
 * Runs the corpus in the folder $ZGC_CORPUS from JUnit 5. The decoder runs in the test's JVM, where
 * a debugger can stop it, and zgc-conformance only judges its report.
 */
class CorpusTest {
    /** Yours goes here. This one asks the Python example in the working folder. */
    static String decode(Path core) throws Exception {
        return run(new ProcessBuilder("python3", "decoder.py", core.toString()));
    }

    @TestFactory
    Stream<DynamicTest> valid(@TempDir Path scratch) throws IOException {
        Path valid = Path.of(System.getenv("ZGC_CORPUS"), "valid").toAbsolutePath();
        return Files.find(valid, 3, (path, attributes) -> path.endsWith("core"))
                .map(Path::getParent)
                .sorted()
                .map(it -> dynamicTest(valid.relativize(it).toString(), () -> judge(it, scratch)));
    }

    static void judge(Path fixture, Path scratch) throws Exception {
        Files.writeString(scratch.resolve("report.json"), decode(fixture.resolve("core")));
        run(new ProcessBuilder(
                        "zgc-conformance", "run", "--case", fixture.toString(), "--no-shrink",
                        "--edition", "2", "--supports", "heap",
                        "--sections", "heap,pages,forwarding,roots",
                        "--decoder", "sh -c 'cat report.json' {core}")
                .directory(scratch.toFile())
                .redirectErrorStream(true));
    }

    static String run(ProcessBuilder command) throws Exception {
        Process process = command.redirectError(ProcessBuilder.Redirect.INHERIT).start();
        String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        // The case needs more than the decoder supports.
        assumeFalse(output.contains("every case was skipped"), output);
        assertEquals(0, process.waitFor(), output);
        return output;
    }
}
