//! The instruction and pattern tables, as `build/` compiles them from `tables/`.

use crate::ir::Type;
use crate::machine::{
    Class, ConditionCode, Field, OperandSpec, Place, Reg, RegSet, Role, Row, SHARED_ROWS, Step, Traits,
};
use crate::select::{Action, Cpus, Formula, Input, NAMELESS, Parts, Pattern, Shape, Span, Tables, math};
use crate::target::Features;

include!(concat!(env!("OUT_DIR"), "/bpf_table.rs"));

pub(crate) static TABLES: Tables =
    Tables { rows: ROWS, codes: CODES, patterns: PATTERNS, conditions: CONDITIONS, parts: PARTS };
