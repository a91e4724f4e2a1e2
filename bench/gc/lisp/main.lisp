(in-package :bench)

(declaim (optimize (speed 1) (safety 1)))

(defparameter *workloads*
  '(("binary-trees" . binary-trees) ("gcbench" . gcbench) ("live-tree" . live-tree)
    ("churn" . churn) ("splay" . splay-tree) ("strings" . string-tables) ("dynamic" . dynamic)))

;;; Older SBCLs count only the collector's CPU time. It runs on one thread, so that is close.
(defparameter *collector-clock* (or (find-symbol "*GC-REAL-TIME*" :sb-ext) 'sb-ext:*gc-run-time*))

(defun watch-pauses ()
  "Returns a function that gives the longest collection since this call, in milliseconds."
  (let ((previous (symbol-value *collector-clock*))
        (longest 0))
    (flet ((note ()
             (let ((now (symbol-value *collector-clock*)))
               (setf longest (max longest (- now (shiftf previous now))))
               (/ (* longest 1d3) internal-time-units-per-second))))
      (push #'note sb-ext:*after-gc-hooks*)
      #'note)))

(defun main ()
  (sb-ext:disable-debugger)
  (destructuring-bind (program &optional (name "") (count "") &rest excess) sb-ext:*posix-argv*
    (let ((job (cdr (assoc name *workloads* :test #'string=)))
          (threads (or (parse-integer count :junk-allowed t) 0))
          (max-pause-ms (watch-pauses)))
      (unless (and job (plusp threads) (null excess))
        (format *error-output* "usage: ~A WORKLOAD THREADS~%" program)
        (sb-ext:exit :code 2))
      (let ((others (loop repeat (1- threads) collect (sb-thread:make-thread job))))
        (format t "checksum ~D~%"
                (+ (funcall job) (reduce #'+ others :key #'sb-thread:join-thread))))
      (format t "max_pause_ms ~,3F~%" (funcall max-pause-ms))
      (format t "version ~A~%" (lisp-implementation-version)))))
