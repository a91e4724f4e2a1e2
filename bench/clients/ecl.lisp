;; Keeps a ledger of orders in CLOS objects and hash tables, and prints and reads back reports.
(defclass order ()
  ((customer :initarg :customer :reader customer)
   (lines :initarg :lines :reader lines)))

(defvar *seed* 1)
(defun pick (bound) (mod (setf *seed* (mod (* *seed* 48271) 2147483647)) bound))

(defun make-order ()
  (make-instance 'order
                 :customer (concatenate 'string "customer-" (princ-to-string (pick 5000)))
                 :lines (loop repeat (1+ (pick 12))
                              collect (list :item (pick 900) :price (/ (pick 100000) 100)))))

(defun total (order)
  (reduce #'+ (mapcar (lambda (line) (getf line :price)) (lines order))))

(defun report (ledger)
  (let ((rows (loop for name being the hash-keys of ledger using (hash-value orders)
                    collect (cons name (reduce #'+ (mapcar #'total orders))))))
    (subseq (stable-sort (sort rows #'string< :key #'car) #'> :key #'cdr) 0 300)))

(let ((ledger (make-hash-table :test #'equal)))
  (dotimes (day (parse-integer (car (last (ext:command-args)))))
    (dotimes (i 6000)
      (let ((order (make-order)))
        (push order (gethash (customer order) ledger))))
    (maphash (lambda (name orders)
               (setf (gethash name ledger) (subseq orders 0 (min 6 (length orders)))))
             ledger)
    (format t "~s~%" (first (read-from-string (prin1-to-string (report ledger)))))))
