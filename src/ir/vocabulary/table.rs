//! The table. `CHAINSEL_BLESS=1 cargo test --lib vocabulary` writes `docs/vocabulary.md` from it.

use super::Effect::{Conv, Flags, Number, Special, Text};
use super::{Effect, Kind, Row, State};
use crate::ir::{Attributes as A, CallConv, Setting as S};

const fn applied(names: &'static str, effect: Effect) -> Row {
    Row { names, state: State::Applied(effect) }
}

const fn ignored(names: &'static str, reason: &'static str) -> Row {
    Row { names, state: State::Ignored(reason) }
}

const fn refused(names: &'static str) -> Row {
    Row { names, state: State::Refused }
}

pub(super) const FACT: &str = "states a fact or gives a permission that the code need not use";
const TUNING: &str = "chooses between forms of code that behave alike";
const EARLIER: &str = "is for a pass that runs before a back end, and llc does nothing with it either";
const ELSEWHERE: &str = "is for another target or object format";
const TOOLS: &str = "leaves a note for tools in the object, which neither the linker nor the program reads";

pub(super) const TABLE: &[(Kind, &[Row])] = &[
    (Kind::FunctionAttribute, FUNCTION_ATTRIBUTES),
    (Kind::StringAttribute, STRING_ATTRIBUTES),
    (Kind::ParameterAttribute, PARAMETER_ATTRIBUTES),
    (Kind::Convention, CONVENTIONS),
    (Kind::SymbolClause, SYMBOL_CLAUSES),
    (Kind::ModuleFlag, MODULE_FLAGS),
    (Kind::NamedMetadata, NAMED_METADATA),
    (Kind::Attachment, ATTACHMENTS),
    (Kind::Bundle, BUNDLES),
    (Kind::Intrinsic, INTRINSICS),
];

#[rustfmt::skip]
const FUNCTION_ATTRIBUTES: &[Row] = &[
    applied("align alignstack memory", Special),
    applied("ssp sspstrong sspreq", Special),
    applied("allocsize", Text(S::AllocatedSize)),
    applied("alwaysinline", Flags(A::ALWAYS_INLINE)),
    applied("cold", Flags(A::COLD)),
    applied("fn_ret_thunk_extern", Flags(A::RETURN_THUNK)),
    applied("inlinehint", Flags(A::INLINE_HINT)),
    applied("naked", Flags(A::NAKED)),
    applied("nobuiltin", Flags(A::NO_BUILTIN)),
    applied("nocf_check", Flags(A::NO_CF_CHECK)),
    applied("noimplicitfloat", Flags(A::NO_IMPLICIT_FLOAT)),
    applied("noinline noduplicate", Flags(A::NO_INLINE)),
    applied("nomerge", Flags(A::NO_MERGE)),
    applied("nonlazybind", Flags(A::NON_LAZY_BIND)),
    applied("noredzone", Flags(A::NO_RED_ZONE)),
    applied("noreturn", Flags(A::NO_RETURN)),
    applied("nounwind", Flags(A::NO_UNWIND)),
    applied("optnone", Flags(A::OPT_NONE)),
    applied("optsize", Flags(A::OPT_SIZE)),
    applied("minsize", Flags(A::MIN_SIZE)),
    applied("readnone", Flags(A::NO_READ.union(A::NO_WRITE))),
    applied("readonly", Flags(A::NO_WRITE)),
    applied("writeonly", Flags(A::NO_READ)),
    applied("returns_twice", Flags(A::RETURNS_TWICE)),
    applied("strictfp", Flags(A::STRICT_FP)),
    applied("uwtable", Flags(A::UNWIND_TABLE)),
    applied("willreturn", Flags(A::WILL_RETURN)),
    ignored("allockind argmemonly builtin inaccessiblemem_or_argmemonly inaccessiblememonly jumptable
             mustprogress nocallback nocreateundeforpoison nofree norecurse nosync speculatable", FACT),
    ignored("hot nooutline optdebug optforfuzzing", TUNING),
    ignored("coro_elide_safe coro_only_destroy_when_complete disable_sanitizer_instrumentation noprofile
             nosanitize_bounds nosanitize_coverage sanitize_* skipprofile", EARLIER),
    ignored("convergent nodivergencesource vscale_range", ELSEWHERE),
    ignored("null_pointer_is_valid", "no stage takes an access at address 0 for unreachable"),
    applied("denormal_fpenv", Flags(A::FLUSHES_DENORMALS)),
    refused("hybrid_patchable preallocated presplitcoroutine safestack shadowcallstack speculative_load_hardening"),
];

#[rustfmt::skip]
const STRING_ATTRIBUTES: &[Row] = &[
    applied("target-cpu target-features", Special),
    applied("chainsel-abi-features", Text(S::AbiFeatures)),
    applied("chainsel-stack-limit", Text(S::StackLimit)),
    applied("min-legal-vector-width", Number(S::MinLegalVectorWidth)),
    applied("prefer-vector-width", Text(S::PreferVectorWidth)),
    applied("frame-pointer=all frame-pointer", Flags(A::FRAME_POINTER)),
    applied("frame-pointer=non-leaf frame-pointer=non-leaf-no-reserve", Flags(A::FRAME_POINTER.union(A::BARE_LEAF))),
    applied("branch-target-enforcement=true branch-target-enforcement", Flags(A::MARK_LANDINGS)),
    applied("sign-return-address", Text(S::SignReturns)),
    ignored("branch-target-enforcement=false sign-return-address-key=a_key", "is the default"),
    ignored("guarded-control-stack", "the code keeps to it, but the object is not marked for it"),
    refused("sign-return-address-key branch-protection-pauth-lr ptrauth-* aarch64_*"),
    ignored("frame-pointer=none", "is the default"),
    applied("stackrealign", Flags(A::REALIGN_STACK)),
    applied("probe-stack=inline-asm probe-stack=__rust_probestack", Flags(A::PROBE_STACK)),
    applied("zero-call-used-regs", Text(S::ZeroRegisters)),
    applied("stack-probe-size", Number(S::StackProbeSize)),
    applied("stack-protector-buffer-size", Special),
    applied("warn-stack-size", Number(S::WarnStackSize)),
    applied("no-jump-tables=true no-jump-tables", Flags(A::NO_JUMP_TABLES)),
    applied("disable-tail-calls=true disable-tail-calls", Flags(A::NO_TAIL_CALLS)),
    applied("no-builtins no-builtin-bcmp no-builtin-memcmp no-builtin-memcpy no-builtin-memmove no-builtin-memset",
            Flags(A::NO_BUILTIN)),
    ignored("no-builtin-*", "no other call of the C library is replaced or made of a loop"),
    applied("gc-leaf-function", Flags(A::GC_LEAF)),
    applied("deopt-lowering=live-in", Flags(A::DEOPT_LIVE_IN)),
    ignored("deopt-lowering", "`live-through` is the default"),
    applied("statepoint-id statepoint-num-patch-bytes", Special),
    applied("denormal-fp-math=dynamic,dynamic denormal-fp-math denormal-fp-math-f32", Flags(A::FLUSHES_DENORMALS)),
    ignored("denormal-fp-math=ieee denormal-fp-math=ieee,ieee denormal-fp-math-f32=ieee denormal-fp-math-f32=ieee,ieee",
            "is the default"),
    applied("trap-func-name", Text(S::TrapFunction)),
    applied("dontcall-error", Text(S::ErrorIfCalled)),
    applied("dontcall-warn", Text(S::WarningIfCalled)),
    applied("patchable-function", Text(S::Patchable)),
    applied("patchable-function-entry", Number(S::PatchableEntry)),
    applied("patchable-function-prefix", Number(S::PatchablePrefix)),
    applied("patchable-function-entry-section", Text(S::PatchableSection)),
    applied("fentry-call=true fentry-call", Flags(A::FENTRY)),
    applied("instrument-function-entry", Text(S::EntryHook)),
    applied("instrument-function-exit", Text(S::ExitHook)),
    applied("instrument-function-entry-inlined", Text(S::EntryHookAfterInlining)),
    applied("instrument-function-exit-inlined", Text(S::ExitHookAfterInlining)),
    applied("bss-section", Text(S::BssSection)),
    applied("data-section", Text(S::DataSection)),
    applied("relro-section", Text(S::RelroSection)),
    applied("rodata-section", Text(S::RodataSection)),
    applied("implicit-section-name", Text(S::TextSection)),
    ignored("approx-func-fp-math less-precise-fpmad no-infs-fp-math no-nans-fp-math no-signed-zeros-fp-math
             no-trapping-math reciprocal-estimates unsafe-fp-math bpf_fastcall", FACT),
    ignored("tune-cpu no-inline-line-tables profile-sample-accurate use-sample-profile", TUNING),
    ignored("alloc-family alloc-variant-zeroed modular-format sample-profile-suffix-elision-policy
             vector-function-abi-variant", EARLIER),
    ignored("allow_direct_access_in_hot_patch_function guard_nocf loader-replaceable marked_for_windows_hot_patching
             mnop-mcount mrecord-mcount no-stack-arg-probe safeseh thunk", ELSEWHERE),
    ignored("no-realign-stack", "the stack is realigned only for a variable that asks for it"),
    ignored("indirect-tls-seg-refs", "a thread-local's address is always formed from the thread pointer"),
    ignored("function-instrument=0 function-instrument=xray-never use-soft-float=0 zero-call-used-regs=skip", "is the default"),
    ignored("xray-ignore-loops xray-log-args xray-skip-entry xray-skip-exit", "adjusts XRay, which is refused"),
    refused("function-instrument xray-instruction-threshold probe-stack split-stack use-soft-float"),
    applied("no_callee_saved_registers", Flags(A::NO_CALLEE_SAVED)),
    applied("no_caller_saved_registers", Flags(A::NO_CALLER_SAVED)),
];

#[rustfmt::skip]
const PARAMETER_ATTRIBUTES: &[Row] = &[
    applied("align alignstack byval elementtype nest noalias signext sret zeroext", Special),
    applied("captures dead_on_return dead_on_unwind dereferenceable nocapture nonnull readnone readonly writeonly", Special),
    ignored("allocalign allocptr byref dereferenceable_or_null immarg initializes nofpclass nofree noundef range
             returned writable", FACT),
    ignored("inreg noext", ELSEWHERE),
    refused("inalloca preallocated swiftasync swifterror swiftself"),
];

#[rustfmt::skip]
const CONVENTIONS: &[Row] = &[
    applied("ccc x86_64_sysvcc cc0 cc78", Conv(CallConv::C)),
    applied("fastcc cc8", Conv(CallConv::Fast)),
    applied("coldcc cc9", Conv(CallConv::Cold)),
    applied("tailcc cc18", Conv(CallConv::Tail)),
    applied("preserve_mostcc cc14", Conv(CallConv::PreserveMost)),
    applied("preserve_allcc cc15", Conv(CallConv::PreserveAll)),
    applied("win64cc cc79", Conv(CallConv::Win64)),
    applied("preserve_nonecc cc21", Conv(CallConv::PreserveNone)),
    refused("anyregcc cfguard_checkcc cxx_fast_tlscc ghccc graalcc hhvm_ccc hhvmcc intel_ocl_bicc swiftcc swifttailcc
             x86_fastcallcc x86_intrcc x86_regcallcc x86_stdcallcc x86_thiscallcc x86_vectorcallcc cc*"),
    refused("aarch64_* amdgpu_* arm_* avr_* cheriot_* m68k_rtdcc msp430_intrcc ptx_* riscv_* spir_*"),
];

#[rustfmt::skip]
const SYMBOL_CLAUSES: &[Row] = &[
    applied("align comdat prefix prologue section code_model=large code_model=small", Special),
    ignored("no_sanitize_address no_sanitize_hwaddress sanitize_address_dyninit", EARLIER),
    refused("code_model partition sanitize_memtag"),
];

#[rustfmt::skip]
const MODULE_FLAGS: &[Row] = &[
    applied("PIE~Level", Special),
    ignored("PIC~Level", "the relocation model is an option, and its default suits every level"),
    applied("SemanticInterposition", Number(S::SemanticInterposition)),
    applied("Code~Model", Number(S::CodeModel)),
    applied("Large~Data~Threshold", Number(S::LargeDataThreshold)),
    applied("RtLibUseGOT", Number(S::RuntimeThroughGot)),
    applied("cf-protection-branch", Number(S::ProtectBranches)),
    applied("cf-protection-return", Number(S::ProtectReturns)),
    applied("branch-target-enforcement", Number(S::AllMarkLandings)),
    applied("sign-return-address", Number(S::AllSignReturns)),
    ignored("branch-protection-pauth-lr guarded-control-stack ptrauth-elf-got=0 ptrauth-sign-personality=0
             sign-return-address-all sign-return-address-with-bkey", "each function's attributes say the same"),
    refused("ptrauth-elf-got ptrauth-sign-personality"),
    applied("indirect_branch_cs_prefix", Number(S::IndirectBranchPrefix)),
    applied("stack-protector-guard", Text(S::Guard)),
    applied("stack-protector-guard-offset", Text(S::GuardOffset)),
    applied("stack-protector-guard-reg", Text(S::GuardRegister)),
    applied("stack-protector-guard-symbol", Text(S::GuardSymbol)),
    ignored("kcfi=0 override-stack-alignment=0 override-stack-alignment=16",
            "is the default"),
    ignored("frame-pointer function_return_thunk_extern uwtable",
            "gives its attribute to functions that earlier passes make; those of the input have their own"),
    ignored("direct-access-external-data", "`dso_local` on each symbol says the same, and the GOT is right for all"),
    ignored("CG~Profile CSProfileSummary ProfileSummary SkipRaxSetup", TUNING),
    applied("Dwarf~Version", Special),
    ignored("DWARF64 Debug~Info~Version debug-info-assignment-tracking",
            "debug information has one form, which debuggers read beside any other"),
    ignored("CFI~Canonical~Jump~Tables Cross-DSO~CFI EnableSplitLTOUnit ThinLTO UnifiedLTO Virtual~Function~Elim
             alloc-token-* cfi-normalize-integers nosanitize_* openmp openmp-device wchar_size", EARLIER),
    ignored("CodeView CodeViewGHash MaxTLSAlign NumRegisterParameters SDK~Version cf-branch-label-scheme cfguard
             darwin.* eh-asynch ehcontguard import-call-optimization min_enum_size ms-hotpatch ms-kernel target-abi
             winx64-eh-unwindv2", ELSEWHERE),
    ignored("kcfi-*", "adjusts something that is refused"),
    refused("kcfi override-stack-alignment Objective-C~Image~Info~Section"),
];

#[rustfmt::skip]
const NAMED_METADATA: &[Row] = &[
    applied("llvm.module.flags llvm.dbg.cu", Special),
    applied("llvm.commandline llvm.dependent-libraries llvm.linker.options", Special),
    ignored("llvm.ident llvm.pseudo_probe_desc llvm.stats", TOOLS),
    ignored("llvm.errno.tbaa", FACT),
    ignored("cfi.functions llvm.asan.globals llvm.embedded.objects llvm.gcov", EARLIER),
];

#[rustfmt::skip]
const ATTACHMENTS: &[Row] = &[
    applied("alias.scope associated dbg exclude invariant.load llvm.loop llvm.preserve.access.index noalias nontemporal
             prof tbaa unpredictable", Special),
    applied("func_sanitize nonnull noundef range", Special),
    ignored("absolute_symbol align callback callees captures dereferenceable dereferenceable_or_null fpmath
             invariant.group llvm.access.group llvm.mem.parallel_loop_access make.implicit mmra noalias.addrspace nofree
             tbaa.struct", FACT),
    ignored("irr_loop section_prefix", TUNING),
    ignored("alloc_token annotation callsite coro.outside.frame memprof nosanitize type vcall_visibility", EARLIER),
    applied("DIAssignID", Special),
    ignored("callee_type srcloc", TOOLS),
    ignored("heapallocsite implicit.ref", ELSEWHERE),
    refused("kcfi_type pcsections"),
];

#[rustfmt::skip]
const BUNDLES: &[Row] = &[
    applied("deopt gc-live gc-transition", Special),
    refused("cfguardtarget clang.arc.attachedcall convergencectrl deactivation-symbol funclet kcfi preallocated ptrauth *"),
];

/// Each name is without `llvm.` and without the types at its end.
/// Those that are applied or ignored are in `ir::intrinsics`.
#[rustfmt::skip]
const INTRINSICS: &[Row] = &[
    refused("clmul fptrunc.round sincospi"),
    refused("matrix.* vp.* experimental.vp.* vscale experimental.get.vector.length experimental.vector.compress
             experimental.vector.histogram.* experimental.vector.match loop.* vector.deinterleave* vector.interleave*
             vector.partial.reduce.fadd experimental.memset.pattern"),
    refused("adjust.trampoline init.trampoline call.preallocated.* callbr.landingpad localaddress localescape localrecover
             sponentry stackguard stackprotector swift.* write_register readsteadycounter pcmarker reloc.none"),
    refused("eh.exceptioncode eh.exceptionpointer eh.recoverfp eh.return eh.sjlj.* seh.* gcread gcroot gcwrite
             experimental.guard experimental.patchpoint* experimental.stackmap"),
    refused("alloc.token.id allow.sanitize.* asan.* coro.* hwasan.* icall.branch.funnel instrprof.* objc.*
             protected.field.ptr public.type.test type.* xray.*"),
    refused("experimental.convergence.* ptrauth.* set.loop.iterations start.loop.iterations test.set.loop.iterations
             test.start.loop.iterations"),
];
