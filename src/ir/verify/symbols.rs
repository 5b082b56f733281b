//! What must hold of symbols and signatures.

use crate::ir::{Arena, Extension, Linkage, Module, Origin, Passing, Signature, Symbol, SymbolId, SymbolKind};
use crate::{Error, Result};

/// The most scalars that a function can take, and the most that it can return.
const MAX_PARAMS: usize = u16::MAX as usize;

pub(crate) fn check(module: &Module) -> Result<()> {
    // For each alias, the one from which the walk that first met it started.
    let mut met_from: Arena<SymbolId, Option<SymbolId>> = Arena::filled(module.symbols.len(), None);
    for (id, symbol) in module.symbols.iter() {
        let mut link = id;
        while let (&SymbolKind::Alias { target, .. }, None) = (&module.symbols[link].kind, met_from[link]) {
            met_from[link] = Some(id);
            link = target;
        }
        let circular = met_from[link] == Some(id);
        if let Some(problem) = if circular { Some("is an alias that leads to itself") } else { problem(module, symbol) }
        {
            let origin = Origin { line: symbol.line, ..Origin::NONE };
            return Err(Error::invalid(format!("`@{}` {problem}", symbol.display_name())).at(origin));
        }
    }
    Ok(())
}

fn problem(module: &Module, symbol: &Symbol) -> Option<&'static str> {
    Some(match symbol.kind {
        _ if !symbol.has_contents() && !matches!(symbol.linkage, Linkage::External | Linkage::ExternWeak) => {
            "has a linkage that needs a definition"
        }
        _ if symbol.section.as_ref().is_some_and(|name| name.is_empty() || name.contains('\0')) => {
            "is in a section whose name is empty or holds a NUL"
        }
        _ if symbol.has_contents() && symbol.linkage == Linkage::ExternWeak => {
            "is defined, so it cannot be `extern_weak`"
        }
        SymbolKind::Alias { target, .. } if !module.symbols[target].has_contents() => {
            "is an alias of something that is not defined here"
        }
        SymbolKind::IFunc { resolver } if !module.symbols[resolver].has_contents() => {
            "has a resolver that is not defined here"
        }
        SymbolKind::Variable { contents: Some(ref contents), .. } if symbol.linkage == Linkage::Common => {
            (!contents.addresses.is_empty() || contents.bytes.iter().any(|&byte| byte != 0))
                .then_some("is common, so it can hold only zeros")?
        }
        SymbolKind::Variable { .. } => return None,
        _ if symbol.linkage == Linkage::Common => "is no variable, so it cannot be common",
        SymbolKind::Function { .. } | SymbolKind::IFunc { .. } if symbol.tls.is_some() => {
            "is a function, so it cannot be thread-local"
        }
        _ => return None,
    })
}

pub(crate) fn signature(signature: &Signature) -> Result<()> {
    if signature.params.len().max(signature.results.len()) > MAX_PARAMS {
        return Err(Error::limit(format!("a function may take or return at most {MAX_PARAMS} scalars")));
    }
    for param in signature.params.iter().chain(&signature.results) {
        let suits = match param.passing {
            Passing::ByVal { size, align_log2 } if size > i32::MAX as u32 || align_log2 > 30 => false,
            Passing::ByVal { .. } | Passing::StructRet => param.ty.is_pointer() && !param.ty.is_vector(),
            _ => param.ty.bits() > 0,
        };
        if !suits || param.extension != Extension::None && !param.ty.is_int() {
            return Err(Error::invalid(format!("a value of type `{}` cannot be passed in this way", param.ty)));
        }
    }
    Ok(())
}
