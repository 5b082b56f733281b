//! `class`, `register`, `code`, `inst`, `means`, `masks` and `form` entries: what the machine has.

#[path = "forms.rs"]
mod forms;

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::features::Features;
use crate::syntax::{Entry, Position, Result, Token};
use crate::term::{Expr, Term};

pub const KEYWORDS: &[&str] = &["class", "register", "code", "inst", "means", "masks", "form", "field", "names"];

/// The rows that `machine::row` gives every target, before its own.
pub const SHARED_ROWS: usize = 5;
const MAX_OPERANDS: usize = 6;

/// The variants of `machine::Class`.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Bank {
    Int,
    Float,
    Mask,
    Stack,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Class {
    pub bank: Bank,
    pub bits: u32,
}

#[derive(Clone, Debug)]
pub struct Code {
    pub name: String,
    pub encoding: i64,
    pub opposite: String,
    /// The code that says the same after a comparison with its operands exchanged.
    pub swapped: Option<String>,
    pub means: Option<Expr>,
    pub position: Position,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Role {
    Use,
    Late,
    Def,
    Early,
    Address,
    Scratch,
    Number,
    Code,
}

#[derive(Clone, Debug)]
pub struct Operand {
    pub name: String,
    pub role: Role,
    pub class: Option<Class>,
    /// The bits accessed, for an address or for a register that may be memory; 0 for a bare address.
    pub memory: Option<u32>,
    pub fixed: Option<u32>,
    /// The operand whose register this result takes.
    pub tied: Option<usize>,
}

#[derive(Clone, Debug)]
pub enum Field {
    Operand { index: usize, offset: i64 },
    Register(u32),
    Number(i64),
}

#[derive(Clone, Debug)]
pub struct Step {
    /// A Rust expression.
    pub code: String,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug)]
pub enum Flags {
    Kept,
    Undefined,
    Of(Term),
}

#[derive(Clone, Debug)]
pub struct Row {
    pub name: String,
    pub position: Position,
    pub operands: Vec<Operand>,
    /// Among `commutes`, `aligned`, `effect`, `branch`, `custom`, `reads` and `extends`.
    pub marks: Vec<&'static str>,
    pub needs: u64,
    pub unless: u64,
    pub cost: i64,
    pub flags: Flags,
    pub clobbers: u128,
    pub zeroes: Option<i64>,
    pub steps: Vec<Step>,
    /// Each meaning, with the result that it is of if that is not the first.
    pub means: Vec<(Option<String>, Term)>,
    /// How much of the result one bit of a mask stands for, if the row has masked twins; else 0.
    pub mask_bits: u32,
    /// For such a twin, the name of its row.
    pub twin_of: Option<String>,
}

#[derive(Default, Debug)]
pub struct Machine {
    pub classes: BTreeMap<String, Class>,
    /// Each bank has 32 numbers.
    pub registers: BTreeMap<String, u32>,
    pub codes: Vec<Code>,
    pub rows: Vec<Row>,
    row_by_name: BTreeMap<String, usize>,
    pub forms: forms::Forms,
}

impl Operand {
    pub fn is_result(&self) -> bool {
        matches!(self.role, Role::Def | Role::Early)
    }
}

impl Row {
    pub fn has(&self, mark: &str) -> bool {
        self.marks.contains(&mark)
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Operand> {
        self.operands.iter().filter(|operand| !operand.is_result() && operand.role != Role::Scratch)
    }

    pub fn result(&self) -> Option<&Operand> {
        self.operands.iter().find(|operand| operand.is_result())
    }

    fn operand(&self, name: &str) -> Option<usize> {
        self.operands.iter().position(|operand| operand.name == name)
    }

    /// If the flags are those of one operand less another: their numbers, and the width. A result can be one of them.
    pub fn compares(&self) -> Option<([usize; 2], u32)> {
        let Flags::Of(Term::Node { op, ty: Some(ty), args, .. }) = &self.flags else { return None };
        let register = |term: &Term| match term {
            Term::Variable { name, .. } => self.operand(name).filter(|&index| self.operands[index].class.is_some()),
            _ if self.means.first()?.1 == *term => self.operands.iter().position(Operand::is_result),
            _ => None,
        };
        let ("sub", [a, b]) = (op.as_str(), &args[..]) else { return None };
        Some(([register(a)?, register(b)?], ty.strip_prefix('i')?.parse().ok()?))
    }

    /// The same with a mask as one more operand. The lanes that are off become zero, or if it `merges`, are those of the
    /// input that the result overwrites, which is yet another operand unless the row has one.
    fn twin(&self, merges: bool) -> Row {
        let name = format!("{}.{}", self.name, if merges { "merge" } else { "zero" });
        let mut twin = Row { name, means: Vec::new(), mask_bits: 0, twin_of: Some(self.name.clone()), ..self.clone() };
        twin.marks.retain(|&mark| mark != "commutes");
        let input = |name: &str, class| Operand {
            name: name.into(),
            role: Role::Use,
            class,
            memory: None,
            fixed: None,
            tied: None,
        };
        twin.steps[0].fields.push(Field::Operand { index: self.operands.len(), offset: 0 });
        twin.operands.push(input("mask", Some(Class { bank: Bank::Mask, bits: 64 })));
        if !merges {
            twin.steps[0].fields.push(Field::Number(1));
        } else if self.operands[0].tied.is_none() {
            twin.operands[0].tied = Some(twin.operands.len());
            twin.operands.push(input("otherwise", self.operands[0].class));
        }
        twin
    }

    /// The names of the bits of `Traits`.
    fn traits(&self) -> Vec<String> {
        let mut traits: Vec<_> =
            self.marks.iter().map(|&mark| if mark == "reads" { "reads_flags" } else { mark }).collect();
        if self.operands.iter().any(|operand| operand.role == Role::Code) {
            traits.push("reads_flags");
        }
        if !matches!(self.flags, Flags::Kept) {
            traits.push("writes_flags");
        }
        if let Flags::Of(flags @ Term::Node { op, args, .. }) = &self.flags {
            if self.result().is_some() && self.means.first().is_some_and(|(_, value)| value == flags) {
                traits.push(if matches!(op.as_str(), "and" | "or" | "xor") { "tests_result" } else { "result_flags" });
            }
            let is_of_result = op == "result" && self.means.first().map(|(_, value)| value) == args.first();
            if is_of_result || matches!(op.as_str(), "adc" | "sbb") && self.result().is_some() {
                traits.push("result_flags");
            }
            if op == "and" && self.operands.len() == 1 && args.first() == args.get(1) {
                traits.push("tests_input");
            }
        }
        traits.iter().map(|name| name.to_ascii_uppercase()).collect()
    }
}

fn read_bank(entry: &mut Entry) -> Result<Bank> {
    match entry.word()?.as_str() {
        "int" => Ok(Bank::Int),
        "float" => Ok(Bank::Float),
        "mask" => Ok(Bank::Mask),
        "stack" => Ok(Bank::Stack),
        _ => entry.fail("expected `int`, `float`, `mask` or `stack`"),
    }
}

fn mentions_only(expr: &Expr, names: &[&str]) -> bool {
    match expr {
        Expr::Number(_) => true,
        Expr::Name(name) => names.contains(&name.as_str()),
        Expr::Call(_, args) => args.iter().all(|arg| mentions_only(arg, names)),
        Expr::Unary(_, inner) => mentions_only(inner, names),
        Expr::Binary(_, left, right) => mentions_only(left, names) && mentions_only(right, names),
    }
}

impl Machine {
    pub fn read(entries: &[Entry], features: &Features) -> Result<Machine> {
        let mut machine = Machine::default();
        for mut entry in entries.iter().filter(|entry| KEYWORDS[..3].iter().any(|word| entry.at(word))).cloned() {
            let keyword = entry.word()?;
            let name = entry.word()?;
            let known = match keyword.as_str() {
                "class" => {
                    let class = Class { bank: read_bank(&mut entry)?, bits: entry.number()? as u32 };
                    machine.classes.insert(name.clone(), class).is_some()
                }
                "register" => {
                    let bank = read_bank(&mut entry)?;
                    let number = entry.number()?;
                    if !(0..32).contains(&number) {
                        return entry.fail("registers are numbered from 0 to 31");
                    }
                    machine.registers.insert(name.clone(), bank as u32 * 32 + number as u32).is_some()
                }
                _ => {
                    let known = machine.code(&name).is_some();
                    let encoding = entry.number()?;
                    entry.expect("not")?;
                    let opposite = entry.word()?;
                    let swapped = entry.eat("swapped").then(|| entry.word()).transpose()?;
                    let means = entry.eat("means").then(|| Expr::parse(&mut entry)).transpose()?;
                    machine.codes.push(Code {
                        name: name.clone(),
                        encoding,
                        opposite,
                        swapped,
                        means,
                        position: entry.position.clone(),
                    });
                    known
                }
            };
            if known {
                return entry.fail(format!("`{name}` is declared twice"));
            }
            entry.finish()?;
        }
        for code in &machine.codes {
            if let Some(name) = code.swapped.iter().chain([&code.opposite]).find(|name| machine.code(name).is_none()) {
                return code.position.fail(format!("`{name}` is no code"));
            }
        }
        for mut entry in entries.iter().filter(|entry| entry.at("field") || entry.at("names")).cloned() {
            machine.forms.declare(&mut entry)?;
        }
        for mut entry in entries.iter().filter(|entry| entry.at("inst") || entry.at("form")).cloned() {
            if entry.eat("form") {
                machine.forms.read(&mut entry)?;
                entry.finish()?;
                continue;
            }
            let row = machine.read_row(&mut entry, features)?;
            if let Some(first) = machine.row_by_name.insert(row.name.clone(), machine.rows.len()) {
                return entry.fail(format!("`{}` is already declared at {}", row.name, machine.rows[first].position));
            }
            machine.rows.push(row);
        }
        machine.resolve_steps()?;
        for mut entry in entries.iter().filter(|entry| entry.at("means")).cloned() {
            machine.read_meaning(&mut entry)?;
        }
        for mut entry in entries.iter().filter(|entry| entry.at("masks")).cloned() {
            machine.read_masks(&mut entry)?;
        }
        // Each row's twins follow it. A mask that is made under another has nothing to merge with.
        for row in std::mem::take(&mut machine.rows) {
            let twins: Vec<Row> =
                [false, true][..row.mask_bits.min(2) as usize].iter().map(|&merges| row.twin(merges)).collect();
            machine.rows.extend([row].into_iter().chain(twins));
        }
        machine.row_by_name = machine.rows.iter().map(|row| row.name.clone()).zip(0..).collect();
        Ok(machine)
    }

    /// `masks BITS ROWS`
    fn read_masks(&mut self, entry: &mut Entry) -> Result<()> {
        entry.expect("masks")?;
        let bits = entry.number()?;
        while !entry.at_end() {
            let name = entry.word()?;
            let can_have_twins = |row: &&mut Row| {
                row.steps.len() == 1
                    && row.operands.first().is_some_and(|result| result.role == Role::Def)
                    && row.twin(true).operands.len() <= MAX_OPERANDS
            };
            match self.row_by_name.get(&name).map(|&at| &mut self.rows[at]).filter(can_have_twins) {
                Some(row) if matches!(bits, 1 | 8 | 16 | 32 | 64) => row.mask_bits = bits as u32,
                _ => {
                    return entry
                        .fail(format!("`{name}` is no instruction that can have a mask for lanes of {bits} bits"));
                }
            }
        }
        Ok(())
    }

    /// `means NAME TERM` is a column of the row with that name, or of each whose name has one more ending.
    fn read_meaning(&mut self, entry: &mut Entry) -> Result<()> {
        entry.expect("means")?;
        let name = entry.word()?;
        let term = Term::parse(entry)?;
        let is_named = |row: &&mut Row| row.name == name || row.name.rsplit_once('.').is_some_and(|it| it.0 == name);
        let rows: Vec<&mut Row> = self.rows.iter_mut().filter(is_named).collect();
        if rows.is_empty() || rows.iter().any(|row| !row.means.is_empty()) {
            return entry.fail(format!("`{name}` is no instruction, or has a meaning already"));
        }
        rows.into_iter().for_each(|row| row.means.push((None, term.clone())));
        entry.finish()
    }

    pub fn code(&self, name: &str) -> Option<usize> {
        self.codes.iter().position(|code| code.name == name)
    }

    /// The row, and its number in the generated table.
    pub fn row(&self, name: &str) -> Option<(usize, &Row)> {
        self.row_by_name.get(name).map(|&index| (SHARED_ROWS + index, &self.rows[index]))
    }

    fn register(&self, entry: &mut Entry) -> Result<u32> {
        let name = entry.word()?;
        self.registers.get(&name).map_or_else(|| entry.fail(format!("`{name}` is no register")), |&number| Ok(number))
    }

    /// The operand, and the name of the one that it is tied to.
    fn read_operand(&self, entry: &mut Entry) -> Result<(Operand, Option<String>)> {
        let name = entry.word()?;
        entry.expect(":")?;
        let roles = [("late", Role::Late), ("def", Role::Def), ("early", Role::Early)];
        let role = roles.into_iter().find(|(word, _)| entry.eat(word)).map_or(Role::Use, |(_, role)| role);
        let mut operand = Operand { name, role, class: None, memory: None, fixed: None, tied: None };
        let memory = |word: &str| word.strip_prefix("mem").and_then(|bits| format!("0{bits}").parse().ok());
        let kind = entry.word()?;
        if let Some(&class) = self.classes.get(&kind) {
            operand.class = Some(class);
            operand.fixed = entry.eat("@").then(|| self.register(entry)).transpose()?;
            if role == Role::Use && entry.eat("|") || role == Role::Late && entry.eat("|") {
                operand.memory = memory(&entry.word()?).filter(|&bits| bits > 0);
                if operand.memory.is_none() {
                    return entry.fail("expected `mem` and a width after `|`");
                }
            }
            let tied = (role == Role::Def && entry.eat("=")).then(|| entry.word()).transpose()?;
            return Ok((operand, tied));
        }
        operand.memory = memory(&kind);
        operand.role = match (role, kind.as_str()) {
            (Role::Use, "scratch") => Role::Scratch,
            (Role::Use, "imm") => Role::Number,
            (Role::Use, "cond") => Role::Code,
            (Role::Use, _) if operand.memory.is_some() => Role::Address,
            _ => return entry.fail(format!("`{kind}` is no register class")),
        };
        Ok((operand, None))
    }

    /// A step that is written as a form. `k.0` is the lowest 16 bits of a number, and so on.
    fn read_form(&mut self, entry: &mut Entry, row: &Row) -> Result<Step> {
        let (number, operands) = self.forms.read(entry)?;
        let field = |text: &String| {
            let (name, part) = text.split_once('.').unwrap_or((text, "-1"));
            let offset = part.parse::<i64>().ok().filter(|part| (-1..4).contains(part))? + 1;
            (row.operand(name).map(|index| Field::Operand { index, offset }))
                .or_else(|| self.registers.get(text).map(|&number| Field::Register(number)))
                .or_else(|| text.parse().ok().map(Field::Number))
        };
        let Some(fields) = operands.iter().map(field).collect() else {
            return entry.fail("each hole of a row names one of its operands, a register or a number");
        };
        Ok(Step { code: number.to_string(), fields })
    }

    /// Where there are forms, a step that has a name is the row of that name, with the given operands.
    fn resolve_steps(&mut self) -> Result<()> {
        for at in if self.forms.are_used() { 0..self.rows.len() } else { 0..0 } {
            for number in 0..self.rows[at].steps.len() {
                self.rows[at].steps[number] = self.resolved(&self.rows[at].steps[number], 0).map_or_else(
                    || self.rows[at].position.fail("a step names no row of one step, or has the wrong operands for it"),
                    Ok,
                )?;
            }
        }
        Ok(())
    }

    fn resolved(&self, step: &Step, depth: u32) -> Option<Step> {
        if step.code.parse::<usize>().is_ok() {
            return Some(step.clone());
        }
        let (_, row) = self.row(&step.code).filter(|(_, row)| row.operands.len() == step.fields.len() && depth < 8)?;
        let [only] = &row.steps[..] else { return None };
        let mut inner = self.resolved(only, depth + 1)?;
        for field in &mut inner.fields {
            let Field::Operand { index, offset } = *field else { continue };
            *field = match step.fields[index] {
                Field::Operand { index, .. } => Field::Operand { index, offset },
                Field::Number(number) if offset > 0 => Field::Number(number >> (16 * (offset - 1).min(3)) & 0xffff),
                ref other => other.clone(),
            };
        }
        Some(inner)
    }

    fn read_step(&mut self, entry: &mut Entry, row: &Row) -> Result<Step> {
        let code = match entry.peek() {
            Some(Token::Text(_)) => return self.read_form(entry, row),
            Some(Token::Number(_)) => format!("{:#x}", entry.number()?),
            _ => match entry.word()? {
                row if self.forms.are_used() => row,
                constant if constant.bytes().all(|byte| byte.is_ascii_uppercase()) => constant,
                variant => format!("Encoding::{variant} as u32"),
            },
        };
        let mut fields = Vec::new();
        entry.expect("(")?;
        while !entry.eat(")") {
            let Some(Token::Word(name)) = entry.peek() else {
                fields.push(Field::Number(entry.number()?));
                continue;
            };
            fields.push(match row.operand(name) {
                Some(index) => {
                    entry.word()?;
                    Field::Operand { index, offset: if entry.eat("+") { entry.number()? } else { 0 } }
                }
                None => Field::Register(self.register(entry)?),
            });
        }
        Ok(Step { code, fields })
    }

    fn read_row(&mut self, entry: &mut Entry, features: &Features) -> Result<Row> {
        entry.expect("inst")?;
        let mut row = Row {
            name: entry.word()?,
            position: entry.position.clone(),
            operands: Vec::new(),
            marks: Vec::new(),
            needs: 0,
            unless: 0,
            cost: 1,
            flags: Flags::Kept,
            clobbers: 0,
            zeroes: None,
            steps: Vec::new(),
            means: Vec::new(),
            mask_bits: 0,
            twin_of: None,
        };
        let mut ties = Vec::new();
        entry.expect("(")?;
        while !entry.eat(")") {
            if !row.operands.is_empty() {
                entry.expect(",")?;
            }
            let (operand, tie) = self.read_operand(entry)?;
            if row.operand(&operand.name).is_some() {
                return entry.fail(format!("two operands are named `{}`", operand.name));
            }
            ties.extend(tie.map(|name| (row.operands.len(), name)));
            row.operands.push(operand);
        }
        for (result, name) in ties {
            let is_plain =
                |&index: &usize| row.operands[index].role == Role::Use && row.operands[index].memory.is_none();
            let Some(input) = row.operand(&name).filter(is_plain) else {
                return entry.fail(format!("`{name}` is no input register"));
            };
            row.operands[result].tied = Some(input);
        }
        while !entry.at_end() {
            self.read_column(entry, &mut row, features)?;
        }
        let count = |wanted: fn(&Operand) -> bool| row.operands.iter().filter(|operand| wanted(operand)).count();
        if row.operands.len() > MAX_OPERANDS
            || count(|operand| operand.memory.is_some()) > 1
            || count(|operand| operand.role == Role::Number) > 1
            || count(|operand| operand.role == Role::Code) > 1
        {
            return entry.fail("a row has at most six operands, among them one address, one number and one code");
        }
        if row.steps.is_empty() && !row.has("custom") {
            return entry.fail("this row has neither `encode` nor `custom`");
        }
        Ok(row)
    }

    fn read_column(&mut self, entry: &mut Entry, row: &mut Row, features: &Features) -> Result<()> {
        let column = entry.word()?;
        let marks = ["commutes", "aligned", "effect", "branch", "custom", "reads", "extends"];
        row.marks.extend(marks.into_iter().find(|&mark| mark == column));
        match column.as_str() {
            "needs" | "unless" => loop {
                let name = entry.word()?;
                if column == "needs" {
                    row.needs |= features.set(&name, &entry.position)?;
                } else {
                    row.unless |= features.bit(&name, &entry.position)?;
                }
                if !features.names().any(|name| entry.at(name)) {
                    break;
                }
            },
            "cost" => row.cost = entry.number()?,
            "zeroes" | "extends" => row.zeroes = Some(entry.number()?),
            "reads" => entry.expect("flags")?,
            "flags" => {
                row.flags = if entry.eat("undefined") { Flags::Undefined } else { Flags::Of(Term::parse(entry)?) }
            }
            "clobbers" => {
                entry.expect("(")?;
                while !entry.eat(")") {
                    row.clobbers |= 1 << self.register(entry)?;
                }
            }
            "encode" => {
                let step = self.read_step(entry, row)?;
                row.steps.push(step);
            }
            "means" => match Term::parse(entry)? {
                Term::Variable { name, .. } if entry.eat("=") => row.means.push((Some(name), Term::parse(entry)?)),
                term => row.means.push((None, term)),
            },
            _ if marks.contains(&column.as_str()) => {}
            _ => return entry.fail(format!("`{column}` is no column")),
        }
        Ok(())
    }

    /// The modules `reg`, `code` and `row`, which name the numbers, and the tables `CODES` and `ROWS`.
    pub fn rust(&self) -> String {
        let constant = |name: &str| name.to_ascii_uppercase().replace(['.', '-'], "_");
        let mut out = String::from("#[allow(dead_code)]\npub(crate) mod reg {\nuse crate::machine::Reg;\n");
        for (name, number) in &self.registers {
            let _ = writeln!(out, "pub const {}: Reg = Reg({number});", constant(name));
        }
        out += "}\n#[allow(dead_code)]\npub(crate) mod code {\n";
        for (number, code) in self.codes.iter().enumerate() {
            let _ = writeln!(out, "pub const {}: u8 = {number};", constant(&code.name));
        }
        out += "}\n#[allow(dead_code)]\npub(crate) mod row {\n";
        for (number, row) in (SHARED_ROWS..).zip(&self.rows).filter(|(_, row)| row.twin_of.is_none()) {
            let _ = writeln!(out, "pub const {}: u16 = {number};", constant(&row.name));
        }
        out += "}\nstatic CODES: &[ConditionCode] = &[\n";
        for code in &self.codes {
            let opposite = self.code(&code.opposite).unwrap_or_default();
            let of_result = code.means.as_ref().is_some_and(|means| mentions_only(means, &["zf", "sf"]));
            let _ = writeln!(
                out,
                "ConditionCode {{ encoding: {}, opposite: {opposite}, swapped: {:?}, of_result: {of_result} }},",
                code.encoding,
                code.swapped.as_ref().and_then(|name| self.code(name))
            );
        }
        out += "];\nstatic ROWS: &[Row] = &[\n";
        (0..SHARED_ROWS).for_each(|index| out += &format!("SHARED_ROWS[{index}],\n"));
        // The comment shows in rustc's message if the encoder does not know a name.
        let mut lists = Lists::default();
        self.rows.iter().for_each(|row| out += &format!("{}, // {}\n", row_rust(row, &mut lists), row.position));
        out + "];\n" + &lists.definitions + &self.forms.rust()
    }
}

/// Many rows have the same operands and fields. Naming each list once spares rustc most of the table.
#[derive(Default)]
struct Lists {
    numbers: BTreeMap<String, usize>,
    definitions: String,
}

impl Lists {
    fn name(&mut self, item: &str, items: impl Iterator<Item = String>) -> String {
        let next = self.numbers.len();
        let list = format!("&[{item}] = &[{}]", items.collect::<Vec<_>>().join(", "));
        let number = *self.numbers.entry(list).or_insert_with_key(|list| {
            let _ = writeln!(self.definitions, "const LIST_{next}: {list};");
            next
        });
        format!("LIST_{number}")
    }
}

fn row_rust(row: &Row, lists: &mut Lists) -> String {
    let operands = row.operands.iter().map(|operand| {
        let Class { bank, bits } = operand.class.unwrap_or(Class { bank: Bank::Int, bits: 0 });
        let place = match (operand.fixed, operand.tied) {
            (Some(number), _) => format!("Fixed(Reg({number}))"),
            (_, Some(input)) => format!("Tied({input})"),
            _ => "Free".to_owned(),
        };
        let role = operand.role;
        let memory = operand.memory.unwrap_or(0);
        format!("OperandSpec::new(Role::{role:?}, Class::{bank:?}, {bits}, {memory}, Place::{place})")
    });
    let operands = lists.name("OperandSpec", operands);
    let steps = row.steps.iter().map(|step| {
        let fields = step.fields.iter().map(|field| match field {
            Field::Operand { index, offset } => format!("Field::Operand({index}, {offset})"),
            Field::Register(number) => format!("Field::Register(Reg({number}))"),
            Field::Number(number) => format!("Field::Number({number})"),
        });
        format!("Step {{ code: {}, fields: {} }}", step.code, lists.name("Field", fields))
    });
    let traits: String = row.traits().iter().map(|name| format!(".union(Traits::{name})")).collect();
    let clears_upper_half = row.result().and_then(|result| result.class) == Some(Class { bank: Bank::Int, bits: 32 });
    let compares = match row.compares() {
        Some((operands, bits)) => format!("Some(({operands:?}, std::num::NonZeroU8::new({bits}).unwrap()))"),
        None => "None".to_owned(),
    };
    format!(
        "Row {{ name: {:?}, operands: {operands}, steps: &[{}], traits: Traits::empty(){traits}, needs: Features({:#x}), \
         clobbers: RegSet({:#x}), cost: {}, mask_bits: {}, zeroes: {}, compares: {compares} }}",
        row.name,
        steps.collect::<Vec<_>>().join(", "),
        row.needs,
        row.clobbers,
        row.cost,
        row.mask_bits,
        row.zeroes.unwrap_or(if clears_upper_half { 32 } else { 64 }),
    )
}
