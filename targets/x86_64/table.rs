//! The instruction and pattern tables, as `build/` compiles them from `tables/`.

use iced_x86::Code as Encoding;

use super::encode::{LOCK, MOVSB, REP};
use crate::ir::Type;
use crate::machine::{
    Class, ConditionCode, Field, OperandSpec, Place, Reg, RegSet, Role, Row, SHARED_ROWS, Step, Traits,
};
use crate::select::{Action, Cpus, Formula, Input, NAMELESS, Parts, Pattern, Shape, Span, Tables, math};
use crate::target::Features;

include!(concat!(env!("OUT_DIR"), "/x86_64_table.rs"));

pub(crate) static TABLES: Tables =
    Tables { rows: ROWS, codes: CODES, patterns: PATTERNS, conditions: CONDITIONS, parts: PARTS };
