//! Runs of instructions that leave the expression stack as they found it. Between them and the
//! histories of locals, they use every bytecode but `breakpoint`.
//!
//! Where an operand is free, it is the number of a `return` (177) or of an `athrow` (191). So a
//! decoder that gets a length wrong loses the path, and does not get away with it.

/// Runs that touch no local.
pub(super) const ANYWHERE: &[&str] = &[
    "nop bipush 177 sipush 177 191 iadd iconst_m1 isub iconst_2 imul iconst_3 idiv pop",
    "iconst_4 iconst_5 irem ineg iconst_1 ishl iconst_1 ishr iconst_1 iushr pop",
    "iconst_0 iconst_1 iand iconst_1 ior iconst_1 ixor i2b i2c i2s pop",
    "lconst_0 lconst_1 ladd lconst_1 lsub lconst_1 lmul lconst_1 ldiv lconst_1 lrem lneg pop2",
    "lconst_1 iconst_1 lshl iconst_1 lshr iconst_1 lushr lconst_1 land lconst_1 lor pop2",
    "lconst_0 lconst_1 lxor lconst_0 lcmp pop",
    "fconst_0 fconst_1 fadd fconst_2 fsub fconst_2 fmul fconst_2 fdiv fconst_2 frem fneg pop",
    "dconst_0 dconst_1 dadd dconst_1 dsub dconst_1 dmul dconst_1 ddiv dconst_1 drem dneg pop2",
    "fconst_0 fconst_1 fcmpl i2f fconst_1 fcmpg i2d dconst_1 dcmpl i2d dconst_1 dcmpg pop",
    "iconst_0 i2l l2f f2d d2l l2d d2f f2l l2i i2f f2i i2d d2i pop",
    "aconst_null iconst_0 dup_x1 dup_x2 swap dup pop pop2 pop2",
    "iconst_0 lconst_0 dup2_x1 dup2 dup2_x2 pop2 pop2 pop2 pop pop2",
    "ldc int pop",
    "ldc_w int_w pop ldc2_w long_w pop2",
    "fast_aldc string pop",
    "fast_aldc_w string_w pop",
    "iconst_1 newarray 10 dup iconst_0 iconst_0 iastore iconst_0 iaload pop",
    "iconst_1 newarray 11 dup iconst_0 lconst_0 lastore iconst_0 laload pop2",
    "iconst_1 newarray 6 dup iconst_0 fconst_0 fastore iconst_0 faload pop",
    "iconst_1 newarray 7 dup iconst_0 dconst_0 dastore iconst_0 daload pop2",
    "iconst_1 newarray 8 dup iconst_0 iconst_0 bastore iconst_0 baload pop",
    "iconst_1 newarray 5 dup iconst_0 iconst_0 castore iconst_0 caload pop",
    "iconst_1 newarray 9 dup iconst_0 iconst_0 sastore iconst_0 saload pop",
    "iconst_1 anewarray class:java/lang/Object dup iconst_0 aconst_null aastore iconst_0 aaload pop",
    "iconst_1 iconst_1 multianewarray class:[[I 2 arraylength pop",
    "aconst_null checkcast class:java/lang/Object instanceof class:java/lang/Object pop",
    "aconst_null dup monitorenter monitorexit",
    "getstatic field:J putstatic field:J",
    "aconst_null dup getfield field:Z putfield field:Z",
    "aconst_null dup nofast_getfield field:I nofast_putfield field:I",
    "aconst_null dup fast_agetfield field:[I fast_aputfield field:[I",
    "aconst_null dup fast_vgetfield field:Ljava/lang/Long; fast_vputfield field:Ljava/lang/Long;",
    "aconst_null dup fast_bgetfield field:B fast_bputfield field:B",
    "aconst_null dup fast_bgetfield field:Z fast_zputfield field:Z",
    "aconst_null dup fast_cgetfield field:C fast_cputfield field:C",
    "aconst_null dup fast_dgetfield field:D fast_dputfield field:D",
    "aconst_null dup fast_fgetfield field:F fast_fputfield field:F",
    "aconst_null dup fast_igetfield field:I fast_iputfield field:I",
    "aconst_null dup fast_lgetfield field:J fast_lputfield field:J",
    "aconst_null dup fast_sgetfield field:S fast_sputfield field:S",
    "aconst_null dup invokevirtual method:()V invokespecial method:()V",
    "aconst_null invokeinterface interface:()V 1 0",
    "aconst_null fast_invokevfinal method:()V",
    "aconst_null iconst_0 invokehandle method:(I)J pop2",
    "invokedynamic call_site pop",
];

/// The locals that [`OVERWRITING`] uses.
pub(super) const SCRATCH_LOCALS: usize = 5;

/// Runs that overwrite the first [`SCRATCH_LOCALS`] locals.
///
/// A fused form replaces only the first byte of the instructions that it stands for.
pub(super) const OVERWRITING: &[&str] = &[
    "iconst_0 istore_0 iload_0 istore_1 iload_1 istore_2 iload_2 istore_3 iload_3 pop",
    "lconst_0 lstore_0 lload_0 lstore_1 lload_1 lstore_2 lload_2 lstore_3 lload_3 pop2",
    "fconst_0 fstore_0 fload_0 fstore_1 fload_1 fstore_2 fload_2 fstore_3 fload_3 pop",
    "dconst_0 dstore_0 dload_0 dstore_1 dload_1 dstore_2 dload_2 dstore_3 dload_3 pop2",
    "aconst_null astore_0 aload_0 astore_1 aload_1 astore_2 aload_2 astore_3 aload_3 pop",
    "iconst_0 istore 4 iload 4 i2f fstore 4 fload 4 pop aconst_null astore 4 aload 4 pop",
    "lconst_0 lstore 3 lload 3 l2d dstore 3 dload 3 pop2",
    "iconst_0 istore_2 iinc 2 177 wide iinc 0 2 177 191 wide iload 0 2 pop",
    "iconst_0 istore 4 fast_iload2 4 fast_iload 4 nofast_iload 4 pop2 pop",
    "iconst_0 istore 4 aconst_null fast_icaload 4 caload pop",
    "aconst_null astore_0 fast_aload_0 nofast_aload_0 pop2",
    "aconst_null astore_0 fast_iaccess_0 fast_igetfield field:I pop",
    "aconst_null astore_0 fast_aaccess_0 fast_agetfield field:[I pop",
    "aconst_null astore_0 fast_faccess_0 fast_fgetfield field:F pop",
];

/// The conditional branches, each after its operands.
pub(super) const CONDITIONS: &[&str] = &[
    "iconst_0 ifeq",
    "iconst_0 ifne",
    "iconst_0 iflt",
    "iconst_0 ifge",
    "iconst_0 ifgt",
    "iconst_0 ifle",
    "iconst_0 iconst_1 if_icmpeq",
    "iconst_0 iconst_1 if_icmpne",
    "iconst_0 iconst_1 if_icmplt",
    "iconst_0 iconst_1 if_icmpge",
    "iconst_0 iconst_1 if_icmpgt",
    "iconst_0 iconst_1 if_icmple",
    "aconst_null aconst_null if_acmpeq",
    "aconst_null aconst_null if_acmpne",
    "aconst_null ifnull",
    "aconst_null ifnonnull",
];

/// The ways out of a method. They pay no heed to its descriptor, and neither does the collector.
pub(super) const EXITS: &[&str] = &[
    "return",
    "aconst_null athrow",
    "iconst_0 ireturn",
    "lconst_0 lreturn",
    "fconst_0 freturn",
    "dconst_0 dreturn",
    "aconst_null areturn",
    "return_register_finalizer",
];

/// `lookupswitch` is left as it is only under `-XX:-RewriteBytecodes`.
pub(super) const SWITCHES: &[&str] =
    &["tableswitch", "fast_linearswitch", "fast_binaryswitch", "lookupswitch"];
