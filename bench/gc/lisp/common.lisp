;;;; The generator of workload.h and the names of text.h.

(in-package :bench)

(deftype sum () '(unsigned-byte 60))
(deftype depth () '(integer 0 30))
(deftype random-number () '(unsigned-byte 31))
(deftype hash () '(unsigned-byte 32))

(defmacro next-random (state)
  `(setf ,state (mod (* (the random-number ,state) 48271) 2147483647)))

(defmacro sum (&rest terms)
  "Adds in a machine word, where + would have to allow for bignums."
  `(the sum (+ ,@(loop for term in terms collect `(the sum ,term)))))

(declaim (inline make-name hash-name same-name-p))

(defun make-name (number)
  (declare (random-number number))
  (let ((name (make-string (+ 8 (logand number 15)) :element-type 'base-char)))
    (dotimes (i 8)
      (setf (schar name i) (code-char (+ (char-code #\a) (logand (ash number (* -4 i)) 15)))))
    (loop for i from 8 below (length name)
          do (setf (schar name i) #\.))
    name))

(defun hash-name (name)
  (declare (simple-base-string name))
  (let ((hash 2166136261))
    (declare (hash hash))
    (dotimes (i 8)
      (setf hash (ldb (byte 32 0) (* (logxor hash (char-code (schar name i))) 16777619))))
    (logxor hash (ash hash -15))))

(defun same-name-p (a b)
  (declare (simple-base-string a b))
  (and (= (length a) (length b))
       (loop for i below (length a)
             always (char= (schar a i) (schar b i)))))
