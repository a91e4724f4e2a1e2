(in-package :bench)

(defconstant +payload-depth+ 4)
(defconstant +payload-numbers+ 10)

(declaim (inline make-payload make-tree))

(defstruct (payload (:constructor make-payload (left right numbers)))
  (left nil :type (or null payload))
  (right nil :type (or null payload))
  (numbers nil :type (or null (simple-array (signed-byte 32) (*)))))

(defstruct (tree (:conc-name nil) (:copier nil) (:constructor make-tree (left right payload key)))
  (left nil :type (or null tree))
  (right nil :type (or null tree))
  (payload nil :type payload)
  (key 0 :type random-number))

(declaim (ftype (function (depth (unsigned-byte 20)) (values payload &optional)) build-payload)
         (ftype (function (tree random-number) (values tree &optional)) splay))

(defun build-payload (depth seed)
  (if (zerop depth)
      (let ((numbers (make-array +payload-numbers+ :element-type '(signed-byte 32))))
        (dotimes (i +payload-numbers+)
          (setf (aref numbers i) (+ seed i)))
        (make-payload nil nil numbers))
      (make-payload (build-payload (1- depth) seed) (build-payload (1- depth) (1+ seed)) nil)))

(defun payload-total (payload)
  (if (payload-numbers payload)
      (aref (payload-numbers payload) (1- +payload-numbers+))
      (sum (payload-total (payload-left payload)) (payload-total (payload-right payload)))))

(defun splay (root key)
  "Brings the key, or the last node on the way to it, to the root."
  (macrolet ((descend (near far nearer farther)
               `(let ((child (,near root)))
                  (cond ((and (,nearer key (key child)) (,near child))
                         (let ((top (splay (,near child) key)))
                           (setf (,near root) (,far child)
                                 (,far child) root
                                 (,near child) (,far top)
                                 (,far top) child)
                           top))
                        ((and (,farther key (key child)) (,far child))
                         (let ((top (splay (,far child) key)))
                           (setf (,far child) (,near top)
                                 (,near root) (,far top)
                                 (,near top) child
                                 (,far top) root)
                           top))
                        (t
                         (setf (,near root) (,far child)
                               (,far child) root)
                         child)))))
    (cond ((and (< key (key root)) (left root)) (descend left right < >))
          ((and (> key (key root)) (right root)) (descend right left > <))
          (t root))))

(defun insert (root key)
  (declare (random-number key))
  (let ((payload (build-payload +payload-depth+ (logand key #xffff)))
        (top (and root (splay root key))))
    (cond ((null top) (make-tree nil nil payload key))
          ((> key (key top)) (make-tree top (shiftf (right top) nil) payload key))
          (t (make-tree (shiftf (left top) nil) top payload key)))))

(defun remove-predecessor (root)
  (cond ((left root)
         (setf (left root) (left (splay (left root) (key root))))
         root)
        (t (right root))))

(defun tree-total (tree)
  (if tree
      (sum (key tree)
           (payload-total (payload tree))
           (tree-total (left tree))
           (tree-total (right tree)))
      0))

(defun splay-tree ()
  (let ((size 20000)
        (steps 400000)
        (random 1)
        (root nil))
    (loop repeat size
          do (setf root (insert root (next-random random))))
    (loop repeat steps
          do (setf root (remove-predecessor (insert root (next-random random)))))
    (tree-total root)))
