//! Source positions, recorded as the metadata that a front end of LLVM would write.

use super::Builder;
use crate::ir::hash::Map;
use crate::ir::print::Escaped;
use crate::ir::{MdId, Metadata};

const UNITS: &str = "llvm.dbg.cu";

#[derive(Default)]
pub(super) struct Positions {
    pub current: Option<MdId>,
    /// The function of the source that the code comes from.
    frame: Frame,
    /// Those that it is inlined into, from the outermost on.
    callers: Vec<Frame>,
}

#[derive(Default)]
struct Frame {
    /// For an inlined function, its name and the position of its call.
    inlined: Option<(Box<str>, MdId)>,
    /// An inlined function's `DISubprogram`.
    subprogram: Option<MdId>,
    /// The function's scope in each file that it has code from.
    scopes: Map<Box<str>, MdId>,
}

/// Source positions.
impl Builder<'_> {
    /// Says where the instructions from now on come from, for debuggers, profilers and messages. Lines and columns
    /// count from 1, and 0 is unknown. The first position is also the function's own.
    pub fn position(&mut self, file: &str, line: u32, column: u16) {
        let scope = self.positions.frame.scopes.get(file).copied().unwrap_or_else(|| self.add_scope(file, line));
        let call = self.positions.frame.inlined.as_ref().map(|(_, call)| format!(", inlinedAt: !{}", call.0));
        let location =
            format!("!DILocation(line: {line}, column: {column}, scope: !{}{})", scope.0, call.unwrap_or_default());
        self.positions.current = Some(self.module.metadata.add(location.as_bytes()));
    }

    /// Says that the positions from now on are in a function of the source that is inlined at the current position.
    #[track_caller]
    pub fn enter_inlined(&mut self, function: &str) {
        self.require("enter_inlined", self.positions.current.is_some(), "the call has no position");
        let Some(call) = self.positions.current else { return };
        let frame = Frame { inlined: Some((function.into(), call)), ..Frame::default() };
        self.positions.callers.push(std::mem::replace(&mut self.positions.frame, frame));
    }

    /// Goes back to the position of the last [`enter_inlined`](Self::enter_inlined).
    #[track_caller]
    pub fn leave_inlined(&mut self) {
        self.require("leave_inlined", !self.positions.callers.is_empty(), "no inlined function was entered");
        let Some(caller) = self.positions.callers.pop() else { return };
        self.positions.current = std::mem::replace(&mut self.positions.frame, caller).inlined.map(|(_, call)| call);
    }

    fn add_scope(&mut self, path: &str, line: u32) -> MdId {
        let metadata = &mut self.module.metadata;
        let frame = &mut self.positions.frame;
        let file =
            metadata.add(format!("!DIFile(filename: \"{}\", directory: \"\")", Escaped(path.as_bytes())).as_bytes()).0;
        let own_name = self.module.symbols.get(self.function.symbol).map_or(&[][..], |symbol| &symbol.name);
        let (name, subprogram) = match &frame.inlined {
            Some((name, _)) => (name.as_bytes(), frame.subprogram),
            None => (own_name, self.function.origin.debug.present()),
        };
        let text = match subprogram {
            Some(function) => format!("!DILexicalBlockFile(scope: !{}, file: !{file}, discriminator: 0)", function.0),
            None => format!(
                "distinct !DISubprogram(name: \"{}\", scope: !{file}, file: !{file}, line: {line}, \
                 type: !DISubroutineType(types: !{{}}), scopeLine: {line}, spFlags: DISPFlagDefinition, unit: !{})",
                Escaped(name),
                unit(metadata, file).0,
            ),
        };
        let scope = metadata.add(text.as_bytes());
        frame.subprogram.get_or_insert(scope);
        // The function has a position before it enters any other.
        self.function.origin.debug = self.function.origin.debug.present().unwrap_or(scope);
        frame.scopes.insert(path.into(), scope);
        scope
    }
}

/// The module's compile unit. A new one is named after `file`.
fn unit(metadata: &mut Metadata, file: u32) -> MdId {
    if let Some(&unit) = metadata.named.iter().find(|(name, _)| name == UNITS).and_then(|(_, units)| units.first()) {
        return unit;
    }
    let unit = format!("distinct !DICompileUnit(language: DW_LANG_C99, file: !{file}, emissionKind: LineTablesOnly)");
    let unit = metadata.add(unit.as_bytes());
    let version = metadata.add(b"!{i32 2, !\"Debug Info Version\", i32 3}");
    metadata.named.extend([(UNITS.to_owned(), vec![unit]), ("llvm.module.flags".to_owned(), vec![version])]);
    unit
}
