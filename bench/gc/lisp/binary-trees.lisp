;;;; A node is a cons, which like the C struct is two words with no header.

(in-package :bench)

(declaim (ftype (function (depth) (values cons &optional)) build-pairs)
         (ftype (function (cons) (values sum &optional)) count-pairs))

(defun build-pairs (depth)
  (if (zerop depth)
      (cons nil nil)
      (cons (build-pairs (1- depth)) (build-pairs (1- depth)))))

(defun count-pairs (tree)
  (if (car tree)
      (sum 1 (count-pairs (car tree)) (count-pairs (cdr tree)))
      1))

(defun binary-trees ()
  (let* ((min-depth 4)
         (max-depth 18)
         (sum (count-pairs (build-pairs (1+ max-depth))))
         (lasting (build-pairs max-depth)))
    (declare (sum sum))
    (loop for depth of-type depth from min-depth to max-depth by 2
          do (loop repeat (ash 1 (+ (- max-depth depth) min-depth))
                   do (incf sum (count-pairs (build-pairs depth)))))
    (sum sum (count-pairs lasting))))
