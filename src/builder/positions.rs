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
    /// The innermost scope in each file that it has code from.
    scopes: Map<Box<str>, MdId>,
    /// The open blocks of the source, from the outermost on.
    blocks: Vec<OpenBlock>,
}

struct OpenBlock {
    node: MdId,
    /// The frame's `scopes` and the position, as they were outside it.
    outer_scopes: Map<Box<str>, MdId>,
    entered_at: MdId,
}

impl Positions {
    /// The innermost block or function, and the fields that give the current file and line.
    pub fn place(&self, metadata: &Metadata) -> Option<(MdId, String)> {
        let location = metadata.node(self.current?)?;
        let file = metadata.follow(location.field("scope"))?.field("file").id()?;
        let scope = self.frame.blocks.last().map(|block| block.node).or(self.frame.subprogram)?;
        Some((scope, format!("file: !{}, line: {}", file.0, location.field("line").int()?)))
    }
}

/// Source positions.
impl Builder<'_> {
    /// Says where the instructions from now on come from, for debuggers, profilers and messages. Lines and columns
    /// count from 1, and 0 is unknown. The first position is also the function's own.
    pub fn position(&mut self, file: &str, line: u32, column: u16) {
        let scope = self.positions.frame.scopes.get(file).copied().unwrap_or_else(|| self.add_scope(file, line));
        self.move_to(scope, line, column);
    }

    fn move_to(&mut self, scope: MdId, line: u32, column: u16) {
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

    /// Opens a block of the source at the current position. The locals that are named in it show only at the positions
    /// that are in it.
    #[track_caller]
    pub fn enter_scope(&mut self) {
        let place = self.positions.current.zip(self.positions.place(&self.module.metadata));
        self.require("enter_scope", place.is_some(), "there is no position yet");
        let Some((entered_at, (outer, place))) = place else { return };
        let metadata = &mut self.module.metadata;
        let node = metadata.add(format!("distinct !DILexicalBlock(scope: !{}, {place})", outer.0).as_bytes());
        let line = metadata.node(entered_at).and_then(|location| location.field("line").int()).unwrap_or(0);
        let outer_scopes = std::mem::take(&mut self.positions.frame.scopes);
        self.positions.frame.blocks.push(OpenBlock { node, outer_scopes, entered_at });
        self.move_to(node, line as u32, 0);
    }

    /// Closes the last block, and goes back to the position of its [`enter_scope`](Self::enter_scope).
    #[track_caller]
    pub fn leave_scope(&mut self) {
        self.require("leave_scope", !self.positions.frame.blocks.is_empty(), "no scope was entered");
        let Some(block) = self.positions.frame.blocks.pop() else { return };
        self.positions.frame.scopes = block.outer_scopes;
        self.positions.current = Some(block.entered_at);
    }

    fn add_scope(&mut self, path: &str, line: u32) -> MdId {
        let metadata = &mut self.module.metadata;
        let frame = &mut self.positions.frame;
        let file = file_node(metadata, path);
        let own_name = self.module.symbols.get(self.function.symbol).map_or(&[][..], |symbol| &symbol.name);
        let (name, subprogram) = match &frame.inlined {
            Some((name, _)) => (name.as_bytes(), frame.subprogram),
            None => (own_name, self.function.origin.debug.present()),
        };
        let text = match frame.blocks.last().map(|block| block.node).or(subprogram) {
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

pub(super) fn file_node(metadata: &mut Metadata, path: &str) -> u32 {
    metadata.intern(&format!("!DIFile(filename: \"{}\", directory: \"\")", Escaped(path.as_bytes()))).0
}

/// As `unit`, and says that it has more than lines. Without a file, there must be one already.
pub(super) fn unit_with_variables(metadata: &mut Metadata, file: Option<u32>) -> MdId {
    let unit = unit(metadata, file.unwrap_or(0));
    if let Some(start) = metadata.text(unit).strip_suffix(b"LineTablesOnly)") {
        metadata.define(unit, &[start, b"FullDebug)"].concat());
    }
    unit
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
