"""The works that methods paragraphs cite."""

import re
from collections.abc import Iterable

# By the first author and the year, as in "Haufe et al. 2014" or "Hanson and Halchenko (2008)".
REFERENCES = {
    ("Allefeld", 2016): "Allefeld C, Görgen K, Haynes JD (2016). NeuroImage 141:378–392.",
    ("Coutanche", 2011): "Coutanche MN, Thompson-Schill SL, Schultz RT (2011). NeuroImage 57:113–123.",
    ("Dekker", 2007): "Dekker D, Krackhardt D, Snijders TAB (2007). Psychometrika 72:563–581.",
    ("Diedrichsen", 2021): "Diedrichsen J, et al. (2021). Neurons, Behavior, Data analysis, and Theory 5(3).",
    ("Dubois", 2015): "Dubois J, de Berker AO, Tsao DY (2015). Journal of Neuroscience 35:2791–2802.",
    ("Freedman", 1983): "Freedman D, Lane D (1983). Journal of Business & Economic Statistics 1:292–298.",
    ("Hanson", 2008): "Hanson SJ, Halchenko YO (2008). Neural Computation 20:486–503.",
    ("Haufe", 2014): "Haufe S, et al. (2014). NeuroImage 87:96–110.",
    ("Haxby", 2001): "Haxby JV, et al. (2001). Science 293:2425–2430.",
    ("Hyndman", 1996): "Hyndman RJ, Fan Y (1996). The American Statistician 50:361–365.",
    ("Larsson", 2017): "Larsson J, et al. (2017). Spatial scale and distribution of neurovascular signals underlying "
    "decoding of orientation and eye of origin from fMRI data. Journal of Neurophysiology 117:818–835.",
    ("Nili", 2014): "Nili H, et al. (2014). PLoS Computational Biology 10:e1003553.",
    ("Schäfer", 2005): "Schäfer J, Strimmer K (2005). Statistical Applications in Genetics and Molecular Biology 4:32.",
    ("Stelzer", 2013): "Stelzer J, Chen Y, Turner R (2013). NeuroImage 65:69–82.",
    ("Walther", 2016): "Walther A, et al. (2016). NeuroImage 137:188–200.",
}
# Methods that the text names without citing them.
_BY_WORDS = {
    "support vector machine": "Cortes C, Vapnik V (1995). Support-vector networks. Machine Learning 20:273–297.",
    "(b + 1)/(m + 1)": "Phipson B, Smyth GK (2010). Permutation p-values should never be zero. Statistical "
    "Applications in Genetics and Molecular Biology 9:39.",
    "around each centre": "Kriegeskorte N, Goebel R, Bandettini P (2006). Information-based functional brain mapping. "
    "PNAS 103:3863–3868.",
    "family-wise error": "Nichols TE, Holmes AP (2002). Nonparametric permutation tests for functional neuroimaging. "
    "Human Brain Mapping 15:1–25.",
    "threshold-free cluster": "Smith SM, Nichols TE (2009). Threshold-free cluster enhancement. NeuroImage 44:83–98.",
    "least-squares-separate": "Mumford JA, et al. (2012). NeuroImage 59:2636–2643.",
}
CITATION = re.compile(r"([A-Z][\w-]+)(?: et al\.| and [A-Z][\w-]+) \(?((?:19|20)\d\d)")


def cited_in(texts: Iterable[str]) -> list[str]:
    """List the references that some texts call for.

    >>> cited_in(["The pattern (Haufe et al. 2014) was drawn."])
    ['Haufe S, et al. (2014). NeuroImage 87:96–110.']
    """
    text = " ".join(texts)
    found = {REFERENCES.get((name, int(year))) for name, year in CITATION.findall(text)}
    return sorted({*filter(None, found), *(reference for words, reference in _BY_WORDS.items() if words in text)})
