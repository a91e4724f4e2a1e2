;; Threads, weak tables, weak pointers and finalizers.
(defvar *table* (make-hash-table :test #'eq :weakness :key))
(defvar *lock* (mp:make-lock))
(defvar *finalized* (list 0))

(defun note-death (object)
  (declare (ignore object))
  (mp:atomic-incf (car *finalized*)))

(defun fill-table (name)
  (loop for i below 3000
        for key = (list name i)
        do (mp:with-lock (*lock*) (setf (gethash key *table*) (format nil "~d" (expt i 9))))
           (ext:set-finalizer (make-array 50) #'note-death)
        when (zerop (mod i 10)) collect (cons key (ext:make-weak-pointer key))))

(let ((kept (mapcan #'mp:process-join
                    (loop for n below 4 collect (mp:process-run-function n #'fill-table n)))))
  (loop until (> (car *finalized*) 10000) do (ext:gc t))
  (format t "kept ~d~%"
          (loop for (key . pointer) in kept
                count (and (eq key (ext:weak-pointer-value pointer))
                           (equal (gethash key *table*) (format nil "~d" (expt (second key) 9))))))
  (format t "most have died: ~a~%" (< (loop for key being the hash-keys of *table* count key) 3000)))
