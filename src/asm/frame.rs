//! The `.cfi` directives, which tell an unwinder how the frame changes.

use gimli::write::CallFrameInstruction;

use super::{Assembler, Cursor, Dialect, Fault, Outcome, Piece, Step};

impl<D: Dialect> Assembler<D> {
    /// Carries out `.cfi_NAME`. A dialect that has unwind tables calls this, with the DWARF numbers of its registers.
    pub fn frame_directive(
        &mut self,
        name: &str,
        cursor: &mut Cursor,
        named: fn(&str) -> Option<gimli::Register>,
    ) -> Outcome {
        use CallFrameInstruction::*;
        let register = |cursor: &mut Cursor| {
            cursor.eat("%");
            let word = cursor.word().to_ascii_lowercase();
            cursor.eat(",");
            named(&word).or(word.parse().ok().map(gimli::Register)).ok_or("expected a register")
        };
        let step = match name {
            // Frames are always described in `.eh_frame`.
            "sections" => {
                cursor.take_while(|_| true);
                return Ok(());
            }
            "startproc" => {
                let nested = self.state.open_frame.replace((self.state.current, self.offset(), Vec::new())).is_some();
                return if nested { Err("`.cfi_endproc` is missing".into()) } else { Ok(()) };
            }
            "endproc" => {
                let (piece, start, steps) = self.state.open_frame.take().ok_or("no `.cfi_startproc` comes before")?;
                let piece = &mut self.fragment.pieces[piece];
                piece.frames.extend((start < piece.size()).then(|| (start..piece.size(), steps)));
                return Ok(());
            }
            "adjust_cfa_offset" => Step::AdjustOffset(self.frame_offset(cursor)?),
            "rel_offset" => Step::SavedAt(register(cursor)?, self.frame_offset(cursor)?),
            "def_cfa" => Step::Plain(Cfa(register(cursor)?, self.frame_offset(cursor)?)),
            "def_cfa_register" => Step::Plain(CfaRegister(register(cursor)?)),
            "def_cfa_offset" => Step::Plain(CfaOffset(self.frame_offset(cursor)?)),
            "offset" => Step::Plain(Offset(register(cursor)?, self.word_offset(cursor)?)),
            "val_offset" => Step::Plain(ValOffset(register(cursor)?, self.word_offset(cursor)?)),
            "signal_frame" => Step::SignalFrame,
            // Unwinders disagree on how a larger number is written.
            "return_column" => match register(cursor)? {
                register if register.0 < 128 => Step::ReturnColumn(register),
                _ => return Err("the return column must be below 128".into()),
            },
            "register" => Step::Plain(Register(register(cursor)?, register(cursor)?)),
            "restore" => Step::Plain(Restore(register(cursor)?)),
            "undefined" => Step::Plain(Undefined(register(cursor)?)),
            "same_value" => Step::Plain(SameValue(register(cursor)?)),
            "negate_ra_state" => Step::Plain(NegateRaState),
            "remember_state" => Step::Plain(RememberState),
            "restore_state" => Step::Plain(RestoreState),
            _ => return Err(Fault::unsupported("this directive is not supported")),
        };
        let offset = self.offset();
        match &mut self.state.open_frame {
            Some((piece, start, steps)) if *piece == self.state.current => steps.push(((offset - *start) as u32, step)),
            // Inline assembly may describe what it does to its function's frame.
            None if self.state.current == Piece::FIRST => self.piece().steps.push((offset as u32, step)),
            _ => return Err("no `.cfi_startproc` comes before in this section".into()),
        }
        Ok(())
    }

    /// An offset that the table holds as a number of words.
    fn word_offset(&mut self, cursor: &mut Cursor) -> Outcome<i32> {
        let offset = self.frame_offset(cursor)?;
        if offset % 8 == 0 { Ok(offset) } else { Err("the offset is not a multiple of 8".into()) }
    }

    fn frame_offset(&mut self, cursor: &mut Cursor) -> Outcome<i32> {
        self.constant(cursor)?.try_into().map_err(|_| "the offset is too large".into())
    }
}
