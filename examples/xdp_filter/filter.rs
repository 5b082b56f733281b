//! Filter expressions, in a subset of tcpdump's language.

use std::iter::Peekable;
use std::net::Ipv4Addr;
use std::vec::IntoIter;

use crate::Result;

pub const ICMP: u8 = 1;
pub const TCP: u8 = 6;
pub const UDP: u8 = 17;

/// The parser and the compiler recurse over the tree.
const MAX_WORDS: usize = 500;

#[derive(Clone, Copy, Debug)]
pub enum Side {
    Source,
    Destination,
}

/// Every test is false of a packet that is not IPv4, or is too short for it.
#[derive(Debug)]
pub enum Filter {
    Protocol(u8),
    /// An address, and how many of its leading bits must match.
    Network(Side, Ipv4Addr, u32),
    Port(Side, u16),
    Not(Box<Filter>),
    And(Box<[Filter; 2]>),
    Or(Box<[Filter; 2]>),
}

type Words<'a> = Peekable<IntoIter<&'a str>>;

pub fn parse(text: &str) -> Result<Filter> {
    let spaced = text.replace('(', " ( ").replace(')', " ) ");
    let words = &mut spaced.split_whitespace().collect::<Vec<_>>().into_iter().peekable();
    if words.len() > MAX_WORDS {
        return Err("the filter is too long".into());
    }
    let filter = either(words)?;
    words.next().map_or(Ok(filter), |word| Err(format!("expected `and` or `or` before `{word}`").into()))
}

fn either(words: &mut Words) -> Result<Filter> {
    let first = both(words)?;
    Ok(if words.next_if_eq(&"or").is_some() { Filter::Or(Box::new([first, either(words)?])) } else { first })
}

fn both(words: &mut Words) -> Result<Filter> {
    let first = test(words)?;
    Ok(if words.next_if_eq(&"and").is_some() { Filter::And(Box::new([first, both(words)?])) } else { first })
}

fn next<'a>(words: &mut Words<'a>) -> Result<&'a str> {
    words.next().ok_or("the filter ends early".into())
}

fn test(words: &mut Words) -> Result<Filter> {
    Ok(match next(words)? {
        "not" => Filter::Not(Box::new(test(words)?)),
        "(" => {
            let inner = either(words)?;
            words.next_if_eq(&")").ok_or("a `(` is not closed")?;
            inner
        }
        "icmp" => Filter::Protocol(ICMP),
        "tcp" => Filter::Protocol(TCP),
        "udp" => Filter::Protocol(UDP),
        "src" => endpoint(Side::Source, next(words)?, next(words)?)?,
        "dst" => endpoint(Side::Destination, next(words)?, next(words)?)?,
        kind => {
            let value = next(words)?;
            Filter::Or(Box::new([endpoint(Side::Source, kind, value)?, endpoint(Side::Destination, kind, value)?]))
        }
    })
}

fn endpoint(side: Side, kind: &str, value: &str) -> Result<Filter> {
    let filter = match kind {
        "port" => value.parse().ok().map(|port| Filter::Port(side, port)),
        "host" => value.parse().ok().map(|address| Filter::Network(side, address, 32)),
        "net" => value.split_once('/').and_then(|(address, bits)| {
            Some(Filter::Network(side, address.parse().ok()?, bits.parse().ok().filter(|&bits| bits <= 32)?))
        }),
        _ => None,
    };
    filter.ok_or_else(|| format!("`{kind} {value}` is no test").into())
}
