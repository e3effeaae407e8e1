"""Lines up the predictions and the attributes that a search for slices takes."""

from holdoutguard.inputs.alignment import Aligner

aligned = Aligner.with_attributes
