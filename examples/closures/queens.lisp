; Counts the ways to place eight queens, with lists for boards and closures for everything else.
(let (fold (fn fold (step total items)
             (if items (fold step (step total (head items)) (tail items)) total))
      range (fn range (from to)
              (if (< from to) (cons from (range (+ from 1) to)) nil))
      safe (fn safe (column distance placed)
             (if placed
                 (let (gap (- column (head placed)))
                   (if (= (* gap (- (* gap gap) (* distance distance))) 0)
                       nil
                       (safe column (+ distance 1) (tail placed))))
                 1))
      count (fn count (rows placed)
              (if (= rows 0)
                  1
                  (fold (fn try (ways column)
                          (if (safe column 1 placed)
                              (+ ways (count (- rows 1) (cons column placed)))
                              ways))
                        0
                        (range 0 8)))))
  (count 8 nil))
