//! What a loop may write, found before the walk enters it. A load that none of this can touch passes the loop's header.

use super::Memory;
use crate::analysis::{BaseIndex, Effect, Footprint};
use crate::combine::program::{Point, Program};
use crate::ir::{Block, sort_by_key};

/// The most instructions of a loop that are looked at, and the most writes that it may have.
const MAX_INSTRUCTIONS: usize = 600;
const MAX_WRITES: usize = 24;

/// `None` if there are too many, or if the cycle has another way in.
pub(in crate::combine) fn writes_of_loop(
    program: &mut Program,
    memory: &mut Memory,
    header: Block,
) -> Option<Vec<Effect>> {
    let mut writes = Vec::new();
    // All barriers count as one.
    let mut barriers: Option<Footprint> = None;
    for block in blocks_of_loop(program, memory, header)? {
        for index in 0..program.function.blocks[block].insts.len() {
            let value = program.function.blocks[block].insts[index];
            // An address is compared by its values, so it must have those that the walk has settled on.
            program.resolve_operands(value);
            match memory.aliasing.change(program.function, value) {
                None => {}
                Some(Effect::Write(mut location)) => {
                    // The load may run on another trip than the write. Scopes say nothing of that, and neither does the
                    // distance from an address that changes.
                    location.tags = location.tags.without_scopes();
                    let changes =
                        |part| program.values[part].point == Point::UNSEEN && !program.function[part].op.is_leaf();
                    if location.address.base_index.parts().into_iter().any(changes) {
                        location.address.base_index = BaseIndex::unique(value);
                    }
                    if !barriers.is_some_and(|barriers| barriers.covers_write(&location)) {
                        writes.push(Effect::Write(location));
                    }
                }
                Some(Effect::Barrier(footprint)) => barriers.get_or_insert(footprint).join(&footprint),
                Some(Effect::Read(_)) => barriers = Some(Footprint::EVERYTHING),
            }
        }
        if writes.len() > MAX_WRITES {
            return None;
        }
    }
    writes.extend(barriers.map(Effect::Barrier));
    Some(writes)
}

/// Goes backwards from the ends of the trips. The blocks come with dominators first.
fn blocks_of_loop(program: &Program, memory: &mut Memory, header: Block) -> Option<Vec<Block>> {
    let mut blocks = vec![header];
    let mut size = 0;
    let mut next = 0;
    memory.last_loop[header] = header;
    while let Some(&block) = blocks.get(next) {
        next += 1;
        size += program.function.blocks[block].insts.len() + program.cfg.incoming(block).len();
        if size > MAX_INSTRUCTIONS {
            return None;
        }
        for &(from, _) in program.cfg.incoming(block) {
            if program.dominators.dominates(header, from) {
                if std::mem::replace(&mut memory.last_loop[from], header) != header {
                    blocks.push(from);
                }
            } else if program.cfg.rank(from) >= program.cfg.rank(header) {
                return None;
            }
        }
    }
    sort_by_key(&mut blocks, |&block| program.cfg.rank(block));
    Some(blocks)
}
