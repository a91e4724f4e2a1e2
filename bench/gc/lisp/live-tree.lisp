(in-package :bench)

(declaim (inline make-quad))
(defstruct (quad (:constructor make-quad (a b c d)))
  (a nil :type (or null quad))
  (b nil :type (or null quad))
  (c nil :type (or null quad))
  (d nil :type (or null quad)))

(declaim (ftype (function (depth) (values quad &optional)) build-quads)
         (ftype (function ((or null quad)) (values sum &optional)) count-quads))

(defun build-quads (depth)
  (if (zerop depth)
      (make-quad nil nil nil nil)
      (make-quad (build-quads (1- depth)) (build-quads (1- depth))
                 (build-quads (1- depth)) (build-quads (1- depth)))))

(defun count-quads (quad)
  (if quad
      (sum 1 (count-quads (quad-a quad)) (count-quads (quad-b quad))
           (count-quads (quad-c quad)) (count-quads (quad-d quad)))
      0))

(defun live-tree ()
  (let* ((live-depth 10)
         (garbage-depth 3)
         (garbage-trees 1000000)
         (live (build-quads live-depth)))
    (sum (loop repeat garbage-trees
               sum (count-quads (quad-a (quad-d (build-quads garbage-depth)))) of-type sum)
         (count-quads live))))
