"""How a child and its parent talk to each other, whether the child is a fork or a new interpreter.

They share two pipes, and write pickles to them. The parent sends one request at a time. The child
answers with any number of messages, such as printed text, and then with one reply. Start reading at
`child`.

- `child` is the parent's end.
- `pipe_thread` does the parent's reads and writes, which could block.
- `server` is the child's end.
- `relay` makes the child's prints, logs, warnings and coverage appear in the parent.
- `sent_error` carries an exception to the parent, with its traceback.
"""
