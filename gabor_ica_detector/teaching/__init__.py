"""From labelled pictures to cut-outs, and from cut-outs to composed scenes."""
