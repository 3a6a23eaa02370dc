"""The JVM around ZGC, as JDK 25 has it on x86-64. It builds on decoder.py, which reads ZGC itself.

docs/layout.md describes the structures. Each module uses only those before it:

    encoding   symbols, arrays, packed numbers and flags
    classes    the loaded classes and their fields
    objects    headers, sizes, and where a pointer leads
    pools      constant pools
    bytecode   which locals of an interpreted frame hold references
    methods    names, lines and call sites
    blobs      compiled code: oop maps, scopes and constants
    frames     one frame's references, and its caller
    chunks     the frames of virtual threads that lie in the heap
    running    the registers of a thread that is not at a safepoint
    threads    a thread's roots and its stack
    states     what a thread dump says of a thread
    locks      who holds which lock, and who waits for whom
    report     the trace, and the sections
"""
