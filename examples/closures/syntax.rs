//! S-expressions.

use std::collections::BTreeSet;

use crate::Result;

/// The compiler recurses over the tree.
const MAX_DEPTH: usize = 200;

#[derive(Debug)]
pub enum Expr {
    Number(i32),
    Name(String),
    List(Vec<Expr>),
}

/// Reads one expression. A semicolon starts a comment.
pub fn parse(source: &str) -> Result<Expr> {
    let code = source.lines().map(|line| line.split(';').next().unwrap_or_default()).collect::<Vec<_>>().join(" ");
    let (mut open, mut items) = (Vec::new(), Vec::new());
    for word in code.replace('(', " ( ").replace(')', " ) ").split_whitespace() {
        match word {
            "(" if open.len() == MAX_DEPTH => return Err("the program is nested too deeply".into()),
            "(" => open.push(std::mem::take(&mut items)),
            ")" => {
                let list = std::mem::replace(&mut items, open.pop().ok_or("a `)` closes nothing")?);
                items.push(Expr::List(list));
            }
            _ => items.push(word.parse().map_or_else(|_| Expr::Name(word.to_owned()), Expr::Number)),
        }
    }
    items.pop().filter(|_| open.is_empty() && items.is_empty()).ok_or("a program is one whole expression".into())
}

impl Expr {
    pub fn name(&self) -> Result<&str> {
        match self {
            Expr::Name(name) => Ok(name),
            _ => Err(format!("{self:?} is not a name").into()),
        }
    }

    /// Every name that occurs, bound or not.
    pub fn names(&self) -> BTreeSet<&str> {
        match self {
            Expr::Number(_) => BTreeSet::new(),
            Expr::Name(name) => BTreeSet::from([&**name]),
            Expr::List(items) => items.iter().flat_map(Expr::names).collect(),
        }
    }
}
