;;;; A built-in hash table has no object for each entry, so it would give the collector other work.

(in-package :bench)

(declaim (inline make-entry))
(defstruct (entry (:constructor make-entry (next key value hash)))
  (next nil :type (or null entry))
  (key nil :type simple-base-string)
  (value nil :type simple-base-string)
  (hash 0 :type hash))

(defstruct table
  (count 0 :type sum)
  (buckets (make-array 8 :initial-element nil) :type simple-vector))

(defun grow-table (table)
  (let* ((old (table-buckets table))
         (grown (make-array (* 2 (length old)) :initial-element nil)))
    (loop for entry across old
          do (loop while entry
                   do (let ((bucket (logand (entry-hash entry) (1- (length grown))))
                            (next (entry-next entry)))
                        (setf (entry-next entry) (svref grown bucket)
                              (svref grown bucket) entry
                              entry next))))
    (setf (table-buckets table) grown)))

(defun set-entry (table key value)
  (let* ((hash (hash-name key))
         (buckets (table-buckets table))
         (bucket (logand hash (1- (length buckets)))))
    (loop for entry = (svref buckets bucket) then (entry-next entry)
          while entry
          when (and (= (entry-hash entry) hash) (same-name-p (entry-key entry) key))
            do (setf (entry-value entry) value)
               (return-from set-entry))
    (setf (svref buckets bucket) (make-entry (svref buckets bucket) key value hash))
    (when (> (incf (table-count table)) (length buckets))
      (grow-table table))))

(defun table-total (table)
  (loop for first across (table-buckets table)
        sum (loop for entry = first then (entry-next entry)
                  while entry
                  sum (let ((value (entry-value entry)))
                        (sum (length value) (char-code (schar value 1))))
                    of-type sum)
          of-type sum))

(defun string-tables ()
  (let* ((tables 200)
         (kept-tables 16)
         (keys 16384)
         (updates 30000)
         (kept (make-array kept-tables))
         (random 1)
         (sum 0))
    (declare (sum sum))
    (dotimes (round tables)
      (let ((table (make-table)))
        (loop repeat updates
              do (set-entry table
                            (make-name (mod (next-random random) keys))
                            (make-name (next-random random))))
        (incf sum (table-count table))
        (setf (svref kept (mod round kept-tables)) table)))
    (sum sum (reduce #'+ kept :key #'table-total))))
