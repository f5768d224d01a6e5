"""What the tasks on photos share: classes, boxes, the audit, and batches."""
