//! The numbers of the bytecodes.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

/// In order from 0: those of the JVM specification, and then the forms that HotSpot rewrites to.
const NAMES: &str = "
    nop aconst_null iconst_m1 iconst_0 iconst_1 iconst_2 iconst_3 iconst_4 iconst_5 lconst_0
    lconst_1 fconst_0 fconst_1 fconst_2 dconst_0 dconst_1 bipush sipush ldc ldc_w ldc2_w
    iload lload fload dload aload iload_0 iload_1 iload_2 iload_3 lload_0 lload_1 lload_2 lload_3
    fload_0 fload_1 fload_2 fload_3 dload_0 dload_1 dload_2 dload_3 aload_0 aload_1 aload_2 aload_3
    iaload laload faload daload aaload baload caload saload
    istore lstore fstore dstore astore istore_0 istore_1 istore_2 istore_3 lstore_0 lstore_1
    lstore_2 lstore_3 fstore_0 fstore_1 fstore_2 fstore_3 dstore_0 dstore_1 dstore_2 dstore_3
    astore_0 astore_1 astore_2 astore_3
    iastore lastore fastore dastore aastore bastore castore sastore
    pop pop2 dup dup_x1 dup_x2 dup2 dup2_x1 dup2_x2 swap
    iadd ladd fadd dadd isub lsub fsub dsub imul lmul fmul dmul idiv ldiv fdiv ddiv
    irem lrem frem drem ineg lneg fneg dneg ishl lshl ishr lshr iushr lushr
    iand land ior lor ixor lxor iinc i2l i2f i2d l2i l2f l2d f2i f2l f2d d2i d2l d2f i2b i2c i2s
    lcmp fcmpl fcmpg dcmpl dcmpg ifeq ifne iflt ifge ifgt ifle
    if_icmpeq if_icmpne if_icmplt if_icmpge if_icmpgt if_icmple if_acmpeq if_acmpne
    goto jsr ret tableswitch lookupswitch ireturn lreturn freturn dreturn areturn return
    getstatic putstatic getfield putfield
    invokevirtual invokespecial invokestatic invokeinterface invokedynamic
    new newarray anewarray arraylength athrow checkcast instanceof monitorenter monitorexit
    wide multianewarray ifnull ifnonnull goto_w jsr_w breakpoint

    fast_agetfield fast_vgetfield fast_bgetfield fast_cgetfield fast_dgetfield fast_fgetfield
    fast_igetfield fast_lgetfield fast_sgetfield
    fast_aputfield fast_vputfield fast_bputfield fast_zputfield fast_cputfield fast_dputfield
    fast_fputfield fast_iputfield fast_lputfield fast_sputfield
    fast_aload_0 fast_iaccess_0 fast_aaccess_0 fast_faccess_0 fast_iload fast_iload2 fast_icaload
    fast_invokevfinal fast_linearswitch fast_binaryswitch fast_aldc fast_aldc_w
    return_register_finalizer invokehandle
    nofast_getfield nofast_putfield nofast_aload_0 nofast_iload";

/// The accesses of flat fields. Where they exist, they push all later numbers up.
const FLAT: [&str; 2] = ["fast_vgetfield", "fast_vputfield"];

/// The number of each bytecode that a release has, by name.
pub(super) fn numbers(has_flat_fields: bool) -> &'static FxHashMap<&'static str, u8> {
    static NUMBERS: LazyLock<[FxHashMap<&str, u8>; 2]> = LazyLock::new(|| {
        [false, true].map(|has_flat_fields| {
            let names = NAMES.split_whitespace();
            names.filter(|name| has_flat_fields || !FLAT.contains(name)).zip(0..).collect()
        })
    });
    &NUMBERS[usize::from(has_flat_fields)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_numbers_are_those_of_hotspot() {
        let names = ["astore_3", "iinc", "goto", "wide", "fast_aload_0", "nofast_iload"];
        assert_eq!(names.map(|name| numbers(false)[name]), [78, 132, 167, 196, 220, 237]);
        assert_eq!(names.map(|name| numbers(true)[name]), [78, 132, 167, 196, 222, 239]);
    }
}
