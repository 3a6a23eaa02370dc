import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.function.Function;
import sun.jvm.hotspot.HotSpotAgent;
import sun.jvm.hotspot.debugger.Address;
import sun.jvm.hotspot.gc.shared.CollectedHeap;
import sun.jvm.hotspot.oops.*;
import sun.jvm.hotspot.runtime.JavaThread;
import sun.jvm.hotspot.runtime.JavaVFrame;
import sun.jvm.hotspot.runtime.Threads;
import sun.jvm.hotspot.runtime.VM;
import sun.jvm.hotspot.utilities.U2Array;

/**
 * Asks the Serviceability Agent about the fixture in the working directory, and gives its answers
 * in the JSON of a report. What it cannot say is left out.
 */
public final class Probe {
    private static final int STATIC = 0x8;

    private final List<Object> problems = new ArrayList<>();
    private final VM vm = VM.getVM();
    private final CollectedHeap heap = vm.getUniverse().heap();
    private final ByteArrayOutputStream chatter;
    private final long base;
    private final boolean loads;

    private Probe(long base, ByteArrayOutputStream chatter) {
        this.base = base;
        this.chatter = chatter;
        loads = isImplemented(() -> heap.oop_load_at(heap.getAddress().addOffsetToAsOopHandle(0), 0));
    }

    /** The words of a question are the heap's base, then sections and the addresses of objects. */
    public static String answer(String question, ByteArrayOutputStream chatter) {
        List<String> words = List.of(question.split(" "));
        HotSpotAgent agent = new HotSpotAgent();
        try {
            agent.attach("java", "core");
            try {
                return json(new Probe(Long.decode(words.get(0)), chatter).report(words));
            } finally {
                agent.detach();
            }
        } catch (RuntimeException | Error cause) {
            return json(map("refusal", describe(cause)));
        }
    }

    private Map<String, Object> report(List<String> words) {
        Map<String, Object> report = map("problems", problems, "loads", loads);
        Map<String, Callable<Object>> parts = Map.of(
                "walks", () -> isImplemented(() -> walk(object -> true)),
                "heap", this::totals,
                "flags", this::flags,
                "objects", () -> each(words, word -> word.startsWith("@") ? object(word) : null),
                "histogram", this::histogram,
                "classes", () -> each(classes(), this::shape),
                "constant_pools", () -> each(classes(), this::pool),
                "threads", () -> each(threads(), this::thread));
        for (String word : words) {
            if (parts.containsKey(word)) {
                report.put(word, attempt(parts.get(word)));
            }
        }
        return report;
    }

    private boolean isImplemented(Runnable operation) {
        chatter.reset();
        String complaint = "";
        try {
            operation.run();
        } catch (RuntimeException | Error cause) {
            complaint = cause.toString();
        }
        return !(complaint + chatter).matches("(?s).*(not implemented|not supported|Unexpected CollectedHeap).*");
    }

    private String totals() {
        ByteArrayOutputStream text = new ByteArrayOutputStream();
        heap.printOn(new PrintStream(text, true));
        return text.toString();
    }

    private Object flags() {
        Map<String, Object> values = map();
        for (VM.Flag flag : vm.getCommandLineFlags()) {
            values.put(flag.getName(), flag.getValue());
        }
        return values;
    }

    private Object object(String word) {
        Address address = vm.getDebugger().parseAddress(word.substring(1));
        List<Object> references = new ArrayList<>();
        vm.getObjectHeap().newOop(address.addOffsetToAsOopHandle(0)).iterate(new DefaultOopVisitor() {
            @Override
            public void doOop(OopField field, boolean isVMField) {
                String target = attempt(() -> object(field.getValueAsOopHandle(getObj())));
                if (target != null) {
                    references.add(map("offset", field.getOffset(), "object", target));
                }
            }
        }, false);
        return map("address", word.substring(1), "references", references);
    }

    /** Visits objects until the visitor says that it is done. */
    private void walk(Function<Oop, Boolean> visitor) {
        vm.getObjectHeap().iterate(new DefaultHeapVisitor() {
            @Override
            public boolean doObj(Oop object) {
                return visitor.apply(object);
            }
        });
    }

    private Object histogram() {
        Map<Klass, long[]> counts = new LinkedHashMap<>();
        walk(object -> {
            long[] count = counts.computeIfAbsent(object.getKlass(), klass -> new long[2]);
            count[0]++;
            count[1] += object.getObjectSize();
            return false;
        });
        return each(counts.entrySet(), row -> map("class", name(row.getKey()),
                "instances", row.getValue()[0], "bytes", hex(row.getValue()[1])));
    }

    private List<InstanceKlass> classes() {
        List<InstanceKlass> classes = new ArrayList<>();
        vm.getClassLoaderDataGraph().classesDo(klass -> {
            if (klass instanceof InstanceKlass) {
                classes.add((InstanceKlass) klass);
            }
        });
        return classes;
    }

    private Object shape(InstanceKlass klass) {
        List<Object> fields = new ArrayList<>();
        List<Object> statics = new ArrayList<>();
        for (Klass next = klass; next != null; next = next.getSuper()) {
            InstanceKlass holder = (InstanceKlass) next;
            for (int index = 0; index < holder.getAllFieldsCount(); index++) {
                Map<String, Object> field = map("offset", holder.getFieldOffset(index),
                        "name", holder.getFieldName(index).asString(),
                        "descriptor", holder.getFieldSignature(index).asString());
                if ((holder.getFieldAccessFlags(index) & STATIC) == 0) {
                    field.put("holder", name(holder));
                    field.put("injected", index >= holder.getJavaFieldsCount());
                    fields.add(field);
                } else if (holder == klass) {
                    Oop mirror = loads ? klass.getJavaMirror() : null;
                    if (mirror != null) {
                        field.put("value", value(klass.getFieldByIndex(index), mirror));
                    }
                    statics.add(field);
                }
            }
        }
        Map<String, Object> shape = map("address", hex(klass.getAddress().asLongValue()),
                "name", name(klass), "superclass", name(klass.getSuper()),
                "header_size", Instance.getHeaderSize(), "instance_size", 8 * klass.getSizeHelper(),
                "fields", fields, "statics", statics);
        if (loads) {
            shape.put("loader", object(klass.getClassLoader()));
        }
        return shape;
    }

    private String value(Field field, Oop mirror) {
        if (field instanceof OopField) {
            String target = object(((OopField) field).getValueAsOopHandle(mirror));
            return target == null ? hex(0) : target;
        }
        int size = "ZB CS IF JD".indexOf(field.getSignature().asString()) / 3;
        return hex(mirror.getHandle().getCIntegerAt(field.getOffset(), 1 << size, true));
    }

    private Object pool(InstanceKlass klass) {
        ConstantPool pool = klass.getConstants();
        List<Object> entries = new ArrayList<>();
        for (int index = 1; index < pool.getLength(); index++) {
            if (pool.getTagAt(index).value() != 0) {
                entries.add(entry(pool, index));
            }
        }
        Map<String, Object> answer = map("class", hex(klass.getAddress().asLongValue()),
                "holder", name(pool.getPoolHolder()), "length", pool.getLength(), "entries", entries);
        if (pool.getCache() != null) {
            U2Array map = pool.referenceMap();
            List<Object> indexes = new ArrayList<>();
            for (int at = 0; map.getAddress() != null && at < map.length(); at++) {
                indexes.add(map.at(at) & 0xffff);
            }
            answer.put("reference_map", indexes);
        }
        return answer;
    }

    private static Object entry(ConstantPool pool, int index) {
        int tag = pool.getTagAt(index).value();
        Map<String, Object> entry = map("index", index, "tag", tag);
        int word = pool.getIntAt(index);
        switch (tag) {
            case 1: // Utf8
                entry.put("text", pool.getSymbolAt(index).asString());
                break;
            case 8: // String
                entry.put("text", pool.getUnresolvedStringAt(index).asString());
                break;
            case 3: // Integer
            case 4: // Float
                entry.put("bits", hex(Integer.toUnsignedLong(word)));
                break;
            case 5: // Long
            case 6: // Double
                entry.put("bits", hex(pool.getLongAt(index)));
                break;
            case 7: // Class
            case 100: // UnresolvedClass
            case 103: // UnresolvedClassInError
                boolean agrees = pool.getSymbolAt(word >>> 16).equals(pool.getKlassNameAt(index));
                entry.put("operands", List.of(agrees ? word >>> 16 : 0));
                break;
            case 16: // MethodType
            case 105: // MethodTypeInError
                entry.put("operands", List.of(word));
                break;
            default:
                entry.put("operands", List.of(word & 0xffff, word >>> 16));
        }
        return entry;
    }

    private List<JavaThread> threads() throws ReflectiveOperationException {
        Threads all = vm.getThreads();
        List<JavaThread> threads = new ArrayList<>();
        for (int at = 0; at < all.getNumberOfThreads(); at++) {
            // Before JDK 13 they are a linked list.
            Object thread = Runtime.version().feature() >= 13
                    ? Threads.class.getMethod("getJavaThreadAt", int.class).invoke(all, at)
                    : at == 0 ? call(all, "first") : call(threads.get(at - 1), "next");
            threads.add((JavaThread) thread);
        }
        return threads;
    }

    private Object thread(JavaThread thread) {
        List<Object> frames = new ArrayList<>();
        attempt(() -> {
            for (JavaVFrame at = thread.getLastJavaVFrameDbg(); at != null; at = at.javaSender()) {
                Method method = at.getMethod();
                String holder = name(method.getMethodHolder());
                String name = method.getName().asString();
                if (holder.equals("jdk.internal.vm.Continuation") && name.equals("run")) {
                    // The frames so far are those of a mounted virtual thread.
                    frames.clear();
                }
                int line = method.getLineNumberFromBCI(at.getBCI());
                frames.add(map("class", holder, "method", name, "line", line < 0 ? null : line));
            }
            return frames;
        });
        Map<String, Object> answer = map("frames", frames);
        if (loads) {
            attempt(() -> {
                Oop object = thread.getThreadObj();
                answer.put("object", object == null ? hex(0) : object(object));
                // SA's helpers for these want fields that a simulated Thread may lack.
                Oop name = ((OopField) field(object, "name", "Ljava/lang/String;")).getValue(object);
                answer.put("name", OopUtilities.stringOopToString(name));
                Field part = field(object, "holder", "Ljava/lang/Thread$FieldHolder;");
                Oop holder = part == null ? object : ((OopField) part).getValue(object);
                IntField status = (IntField) field(holder, "threadStatus", "I");
                return answer.put("state", state(status.getValue(holder)));
            });
        }
        return answer;
    }

    private static Field field(Oop object, String name, String descriptor) {
        return ((InstanceKlass) object.getKlass()).findField(name, descriptor);
    }

    /** Names the bits of a JVMTI thread state. */
    private static String state(int status) {
        String[] names = {"BLOCKED", "WAITING", "TIMED_WAITING", "RUNNABLE", "TERMINATED"};
        int[] bits = {0x400, 0x10, 0x20, 0x4, 0x2};
        for (int at = 0; at < bits.length; at++) {
            if ((status & bits[at]) != 0) {
                return names[at];
            }
        }
        return "NEW";
    }

    /** Spells a class's name as jcmd does. */
    private static String name(Klass klass) {
        if (klass == null) {
            return null;
        }
        String name = klass.getName().asString().replace('/', '.').replace("+0x", "/0x");
        boolean isAnonymous = klass instanceof InstanceKlass && Runtime.version().feature() < 12
                && call(klass, "isAnonymous").equals(true);
        return isAnonymous ? String.format("%s/0x%016x", name, klass.getAddress().asLongValue()) : name;
    }

    private String object(Oop object) {
        return object == null ? null : object(object.getHandle());
    }

    /** The Serviceability Agent gives addresses in the good view. */
    private String object(Address address) {
        return address == null ? null : hex(base | address.asLongValue() & base - 1);
    }

    /** Calls a method that only some releases have. */
    private static Object call(Object receiver, String method) {
        try {
            return receiver.getClass().getMethod(method).invoke(receiver);
        } catch (ReflectiveOperationException cause) {
            throw new IllegalStateException(cause);
        }
    }

    /** Converts the items, and leaves out those that fail. */
    private <T> List<Object> each(Iterable<T> items, Function<T, Object> convert) {
        List<Object> converted = new ArrayList<>();
        items.forEach(item -> converted.add(attempt(() -> convert.apply(item))));
        converted.removeIf(item -> item == null);
        return converted;
    }

    private <T> T attempt(Callable<T> operation) {
        try {
            return operation.call();
        } catch (Exception | Error cause) {
            Object problem = map("kind", "exception", "message", describe(cause));
            if (!problems.contains(problem)) {
                problems.add(problem);
            }
            return null;
        }
    }

    private static String describe(Throwable thrown) {
        Throwable cause = thrown;
        while (cause.getCause() != null) {
            cause = cause.getCause();
        }
        for (StackTraceElement place : cause.getStackTrace()) {
            if (!place.getClassName().matches("java\\..*|.*\\.(debugger|types)\\..*|.*\\.Assert")) {
                return cause + ", in " + place;
            }
        }
        return cause.toString();
    }

    private static String hex(long number) {
        return "0x" + Long.toHexString(number);
    }

    private static Map<String, Object> map(Object... pairs) {
        Map<String, Object> map = new LinkedHashMap<>();
        for (int at = 0; at < pairs.length; at += 2) {
            map.put((String) pairs[at], pairs[at + 1]);
        }
        return map;
    }

    /** The JDK has no writer of JSON. */
    private static String json(Object value) {
        List<String> parts = new ArrayList<>();
        if (value instanceof Map) {
            ((Map<?, ?>) value).forEach((key, item) -> parts.add(json(key) + ":" + json(item)));
            return "{" + String.join(",", parts) + "}";
        } else if (value instanceof List) {
            ((List<?>) value).forEach(item -> parts.add(json(item)));
            return "[" + String.join(",", parts) + "]";
        } else if (!(value instanceof String)) {
            return String.valueOf(value);
        }
        StringBuilder text = new StringBuilder("\"");
        // Half a surrogate pair is no text to the reader.
        String whole = ((String) value).replaceAll("\\p{Cs}", "\ufffd");
        for (char c : whole.toCharArray()) {
            boolean isPlain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
            text.append(isPlain ? String.valueOf(c) : String.format("\\u%04x", (int) c));
        }
        return text.append('"').toString();
    }
}
