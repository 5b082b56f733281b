//! The C library's functions that cannot collect. One that is missing here merely gets a needless record.

use crate::ir::{Attributes, Call, Symbol, Type};

/// Each prototype, as its result and then its parameters, with the functions that have it.
/// `p` is a pointer, `i` an `int`, `l` a `long` or `size_t`, `d` a `double`, `f` a `float`, and `v` no result.
const PROTOTYPES: &[(&str, &str)] = &[
    ("lp", "strlen atol"),
    ("lpl", "strnlen"),
    ("lpp", "strspn strcspn"),
    ("ip", "atoi puts"),
    ("ii", "abs putchar isdigit isascii toascii ffs"),
    ("ll", "labs llabs"),
    ("ipp", "strcmp strcasecmp fputs"),
    ("ippl", "strncmp strncasecmp memcmp bcmp"),
    ("pl", "malloc"),
    ("pll", "calloc aligned_alloc"),
    ("ppl", "realloc strndup"),
    ("pp", "strdup"),
    ("ppi", "strchr strrchr"),
    ("ppp", "strcpy stpcpy strcat strstr strpbrk"),
    ("ppil", "memset memchr memrchr"),
    ("pppl", "memcpy memmove mempcpy strncpy stpncpy strncat"),
    ("vp", "free"),
    ("dd", "sin cos tan asin acos atan sinh cosh tanh exp exp2 expm1 log log2 log10 log1p sqrt cbrt fabs"),
    ("dd", "floor ceil trunc round rint nearbyint"),
    ("ddd", "pow atan2 fmod hypot fmin fmax copysign"),
    ("ddi", "ldexp"),
    ("ff", "sinf cosf tanf asinf acosf atanf sinhf coshf tanhf expf exp2f expm1f logf log2f log10f log1pf sqrtf"),
    ("ff", "cbrtf fabsf floorf ceilf truncf roundf rintf nearbyintf"),
    ("fff", "powf atan2f fmodf hypotf fminf fmaxf copysignf"),
    ("ffi", "ldexpf"),
];

fn letter(ty: Type) -> u8 {
    match ty {
        Type::I32 => b'i',
        Type::I64 => b'l',
        Type::F32 => b'f',
        Type::F64 => b'd',
        _ if ty.is_pointer() && !ty.is_vector() => b'p',
        _ => b'?',
    }
}

/// Whether a call of this symbol is one of them, by name and by type.
pub(super) fn is_known(symbol: &Symbol, call: &Call) -> bool {
    if symbol.is_defined() || call.attributes.contains(Attributes::NO_BUILTIN) {
        return false;
    }
    let result = match &call.signature.results[..] {
        [] => b'v',
        [result] => letter(result.ty),
        _ => return false,
    };
    let letters = [result].into_iter().chain(call.signature.params.iter().map(|param| letter(param.ty)));
    PROTOTYPES.iter().any(|(prototype, names)| {
        prototype.bytes().eq(letters.clone()) && names.split(' ').any(|name| name.as_bytes() == &*symbol.name)
    })
}
