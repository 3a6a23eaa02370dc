//! The members and constants that have had several names.

/// Each row starts with the name that the other layers use, and goes on with the other spellings.
pub(super) const RENAMED: &[&[&str]] = &[
    &["CollectedHeap::_is_stw_gc_active", "CollectedHeap::_is_gc_active"],
    &["ZHeap::_page_table", "ZHeap::_pagetable"],
    &["ZGranuleMapForPageTable::_map", "ZAddressRangeMapForPageTable::_map"],
    &["ZPageAllocator::_capacity", "ZPageAllocator::_physical._capacity"],
    &["ZPageAllocator::_max_capacity", "ZPageAllocator::_physical._max_capacity"],
    &[
        "CompressedKlassPointers::_base",
        "CompressedKlassPointers::_narrow_klass._base",
        "Universe::_narrow_klass._base",
    ],
    &[
        "CompressedKlassPointers::_shift",
        "CompressedKlassPointers::_narrow_klass._shift",
        "Universe::_narrow_klass._shift",
    ],
    &[
        "ClassLoaderData::_has_class_mirror_holder",
        "ClassLoaderData::_is_unsafe_anonymous",
        "ClassLoaderData::_is_anonymous",
    ],
    &["OopStorage::Block::_owner_address", "OopStorage::Block::_owner"],
    &["Klass::_lh_array_tag_ref_value", "Klass::_lh_array_tag_obj_value"],
    &["Symbol::_body", "Symbol::_body[0]"],
    &["Symbol::_vm_symbols[0]", "vmSymbols::_symbols[0]"],
    &["GrowableArrayBase::_len", "GenericGrowableArray::_len"],
    &["JavaThread::_vm_result_oop", "JavaThread::_vm_result"],
    &["CodeBlob::_code_offset", "CodeBlob::_code_begin"],
    &["CodeBlob::_caller_must_gc_arguments", "RuntimeStub::_caller_must_gc_arguments"],
    &["nmethod::_deopt_handler_offset", "nmethod::_deopt_handler_begin"],
    &["nmethod::_deopt_mh_handler_offset", "nmethod::_deopt_mh_handler_begin"],
    &["ConstMethod::_flags._flags", "ConstMethod::_flags"],
    &["ConstMethodFlags::_misc_has_linenumber_table", "ConstMethod::_has_linenumber_table"],
    &["ConstMethodFlags::_misc_has_checked_exceptions", "ConstMethod::_has_checked_exceptions"],
    &["ConstMethodFlags::_misc_has_exception_table", "ConstMethod::_has_exception_table"],
    &["ConstMethodFlags::_misc_has_generic_signature", "ConstMethod::_has_generic_signature"],
    &["ConstMethodFlags::_misc_has_method_parameters", "ConstMethod::_has_method_parameters"],
    &["ConstMethodFlags::_misc_has_method_annotations", "ConstMethod::_has_method_annotations"],
    &[
        "ConstMethodFlags::_misc_has_parameter_annotations",
        "ConstMethod::_has_parameter_annotations",
    ],
    &["ConstMethodFlags::_misc_has_type_annotations", "ConstMethod::_has_type_annotations"],
    &["ConstMethodFlags::_misc_has_default_annotations", "ConstMethod::_has_default_annotations"],
];
