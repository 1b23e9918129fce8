"""The errors that a user can cause. Each message is one line that names the cause."""


class DetectorError(Exception):
    """The root of the product's errors."""


class InputError(DetectorError):
    """A picture, frame, annotation file or bag cannot be used."""


class LibraryError(DetectorError):
    """A library file cannot be read or written."""


class PluginError(DetectorError):
    """A plugin is missing, broken or has broken its contract."""


class SettingError(DetectorError):
    """A setting or option is unknown, of the wrong type or out of range."""
