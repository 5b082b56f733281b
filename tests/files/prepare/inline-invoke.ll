; A call that is inlined at an invoke unwinds to that invoke's landing pad.
; targets: x86-64
; x86-64 after simplify @guarded: one "invoke...@may_throw", no "@wrapper", has "landingpad"
define i32 @guarded(i32 %x) personality ptr @__gxx_personality_v0 {
  %r = invoke i32 @wrapper(i32 %x) to label %done unwind label %caught
done:
  ret i32 %r
caught:
  %pad = landingpad { ptr, i32 } catch ptr null
  ret i32 -1
}

define internal i32 @wrapper(i32 %x) {
  %a = call i32 @may_throw(i32 %x)
  %r = add i32 %a, 1
  ret i32 %r
}

declare i32 @may_throw(i32)
declare i32 @__gxx_personality_v0(...)
