"""Images, measurements and matrices: from a user's files to arrays and tf.data, and back."""
