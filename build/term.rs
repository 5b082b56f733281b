//! The two little languages inside entries: terms, which describe DAG shapes, and arithmetic in brackets.

use crate::syntax::{Entry, Result, Token};

#[derive(Clone, PartialEq, Debug)]
pub enum Term {
    /// `x` or `x:i32`: any value. A name that occurs twice stands for the same value.
    Variable { name: String, ty: Option<String> },
    /// `#k` or `#k:i32`: a constant, or a vector of equal constants.
    Constant { name: String, ty: Option<String> },
    /// `7` or `[k + 1]`: the constant whose bits are the low bits of this number.
    Number(Expr),
    /// `(add:i32 x y)`. With `(add* x y)` the node may have other users; `n@(add x y)` gives it a name.
    Node { name: Option<String>, op: String, shared: bool, ty: Option<String>, args: Vec<Term> },
}

/// Wrapping arithmetic on `i64`, with Rust's precedence. Comparisons, `>>`, `/` and `%` are signed.
#[derive(Clone, PartialEq, Debug)]
pub enum Expr {
    Number(i64),
    Name(String),
    Call(String, Vec<Expr>),
    Unary(&'static str, Box<Expr>),
    Binary(&'static str, Box<Expr>, Box<Expr>),
}

const LEVELS: [&[&str]; 9] = [
    &["||"],
    &["&&"],
    &["==", "!=", "<", "<=", ">", ">="],
    &["|"],
    &["^"],
    &["&"],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

impl Term {
    pub fn parse(entry: &mut Entry) -> Result<Term> {
        let type_of = |entry: &mut Entry| entry.eat(":").then(|| entry.word()).transpose();
        if entry.at("[") {
            return Ok(Term::Number(Expr::parse(entry)?));
        }
        if entry.at("-") || matches!(entry.peek(), Some(Token::Number(_))) {
            return Ok(Term::Number(Expr::Number(entry.number()?)));
        }
        if entry.eat("#") {
            return Ok(Term::Constant { name: entry.word()?, ty: type_of(entry)? });
        }
        let mut name = None;
        if !entry.at("(") {
            let word = entry.word()?;
            if !entry.eat("@") {
                return Ok(Term::Variable { name: word, ty: type_of(entry)? });
            }
            name = Some(word);
        }
        entry.expect("(")?;
        let op = entry.word()?;
        let shared = entry.eat("*");
        let ty = type_of(entry)?;
        let mut args = Vec::new();
        while !entry.eat(")") {
            args.push(entry.nested(Term::parse)?);
        }
        Ok(Term::Node { name, op, shared, ty, args })
    }
}

impl Expr {
    /// Reads `[...]`.
    pub fn parse(entry: &mut Entry) -> Result<Expr> {
        entry.expect("[")?;
        let expr = Expr::binary(entry, 0)?;
        entry.expect("]")?;
        Ok(expr)
    }

    fn binary(entry: &mut Entry, level: usize) -> Result<Expr> {
        let Some(marks) = LEVELS.get(level) else { return entry.nested(Expr::operand) };
        let mut left = Expr::binary(entry, level + 1)?;
        while let Some(&mark) = marks.iter().find(|mark| entry.eat(mark)) {
            left = Expr::Binary(mark, Box::new(left), Box::new(Expr::binary(entry, level + 1)?));
        }
        Ok(left)
    }

    fn operand(entry: &mut Entry) -> Result<Expr> {
        if let Some(mark) = ["-", "~", "!"].into_iter().find(|mark| entry.eat(mark)) {
            return Ok(Expr::Unary(mark, Box::new(entry.nested(Expr::operand)?)));
        }
        if entry.eat("(") {
            let inner = Expr::binary(entry, 0)?;
            entry.expect(")")?;
            return Ok(inner);
        }
        if matches!(entry.peek(), Some(Token::Number(_))) {
            return Ok(Expr::Number(entry.number()?));
        }
        let name = entry.word()?;
        if !entry.eat("(") {
            return Ok(Expr::Name(name));
        }
        let mut args = Vec::new();
        while !entry.eat(")") {
            if !args.is_empty() {
                entry.expect(",")?;
            }
            args.push(Expr::binary(entry, 0)?);
        }
        Ok(Expr::Call(name, args))
    }
}
