(in-package :bench)

(declaim (inline make-node))
;;; One fixnum stands for C's two 32-bit fields. A second would make the node half as large again.
(defstruct (node (:constructor make-node (left right number)))
  (left nil :type (or null node))
  (right nil :type (or null node))
  (number 0 :type sum))

(defun populate (parent depth)
  (declare (node parent) (depth depth))
  (unless (zerop depth)
    (setf (node-left parent) (make-node nil nil depth)
          (node-right parent) (make-node nil nil depth))
    (populate (node-left parent) (1- depth))
    (populate (node-right parent) (1- depth))))

(defun top-down (depth)
  (declare (depth depth))
  (let ((root (make-node nil nil (1+ depth))))
    (populate root depth)
    root))

(declaim (ftype (function (depth) (values node &optional)) bottom-up)
         (ftype (function ((or null node)) (values sum &optional)) leftmost-sum node-total))

(defun bottom-up (depth)
  (if (zerop depth)
      (make-node nil nil 1)
      (make-node (bottom-up (1- depth)) (bottom-up (1- depth)) (1+ depth))))

(defun leftmost-sum (tree)
  (loop for node = tree then (node-left node)
        while node
        sum (node-number node) of-type sum))

(defun node-total (tree)
  (if tree
      (sum (node-number tree) (node-total (node-left tree)) (node-total (node-right tree)))
      0))

(defun gcbench ()
  (let* ((stretch-depth 18)
         (lasting-depth 16)
         (array-length 500000)
         (min-depth 4)
         (max-depth 16)
         (rounds 5)
         (sum (leftmost-sum (bottom-up stretch-depth)))
         (lasting (top-down lasting-depth))
         (array (make-array array-length :element-type 'double-float)))
    (declare (sum sum))
    (dotimes (i array-length)
      (setf (aref array i) (* i 0.5d0)))
    (flet ((tree-size (depth)
             (declare (depth depth))
             (1- (ash 2 depth))))
      (loop repeat rounds
            do (loop for depth from min-depth to max-depth by 2
                     for trees = (floor (* 2 (tree-size stretch-depth)) (tree-size depth))
                     do (loop repeat trees do (incf sum (leftmost-sum (top-down depth))))
                        (loop repeat trees do (incf sum (leftmost-sum (bottom-up depth)))))))
    (sum sum (node-total lasting) (floor (aref array 1000)))))
