//! Source positions, recorded as the metadata that a front end of LLVM would write.

use super::Builder;
use crate::ir::hash::Map;
use crate::ir::print::Escaped;
use crate::ir::{MdId, Metadata};

const UNITS: &str = "llvm.dbg.cu";

#[derive(Default)]
pub(super) struct Positions {
    pub current: Option<MdId>,
    /// The function's scope in each file that it has code from.
    scopes: Map<Box<str>, MdId>,
}

impl Builder<'_> {
    /// Says where the instructions from now on come from, for debuggers, profilers and messages. Lines and columns
    /// count from 1, and 0 is unknown. The first position is also the function's own.
    pub fn position(&mut self, file: &str, line: u32, column: u16) {
        let scope = self.positions.scopes.get(file).copied().unwrap_or_else(|| self.add_scope(file, line));
        let location = format!("!DILocation(line: {line}, column: {column}, scope: !{})", scope.0);
        self.positions.current = Some(self.module.metadata.add(location.as_bytes()));
    }

    fn add_scope(&mut self, path: &str, line: u32) -> MdId {
        let metadata = &mut self.module.metadata;
        let file =
            metadata.add(format!("!DIFile(filename: \"{}\", directory: \"\")", Escaped(path.as_bytes())).as_bytes()).0;
        let text = match self.function.origin.debug.present() {
            Some(function) => format!("!DILexicalBlockFile(scope: !{}, file: !{file}, discriminator: 0)", function.0),
            None => format!(
                "distinct !DISubprogram(name: \"{}\", scope: !{file}, file: !{file}, line: {line}, \
                 type: !DISubroutineType(types: !{{}}), scopeLine: {line}, spFlags: DISPFlagDefinition, unit: !{})",
                Escaped(self.module.symbols.get(self.function.symbol).map_or(&[], |symbol| &symbol.name)),
                unit(metadata, file).0,
            ),
        };
        let scope = metadata.add(text.as_bytes());
        self.function.origin.debug = self.function.origin.debug.present().unwrap_or(scope);
        self.positions.scopes.insert(path.into(), scope);
        scope
    }
}

/// The module's compile unit. A new one is named after `file`.
fn unit(metadata: &mut Metadata, file: u32) -> MdId {
    if let Some(&unit) = metadata.named.iter().find(|(name, _)| name == UNITS).and_then(|(_, units)| units.first()) {
        return unit;
    }
    let unit = format!("distinct !DICompileUnit(language: DW_LANG_C99, file: !{file}, emissionKind: LineTablesOnly)");
    let (unit, version) = (metadata.add(unit.as_bytes()), metadata.add(b"!{i32 2, !\"Debug Info Version\", i32 3}"));
    metadata.named.extend([(UNITS.to_owned(), vec![unit]), ("llvm.module.flags".to_owned(), vec![version])]);
    unit
}
