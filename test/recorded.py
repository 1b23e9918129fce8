"""Bags of drawn frames, in each form that recorders write."""

import sqlite3
from contextlib import closing

import cv2
import numpy as np
import yaml
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

START, PERIOD, DELAY = 1_700_000_000_123_456_789, 33_333_333, 5_000_000
CAMERA = "/camera/color/image_raw"
DEPTH = "/camera/aligned_depth_to_color/image_raw"
INFO = "/camera/color/camera_info"
FOCAL, RANGE = 600.0, 0.8
ROS1, ROS2 = get_typestore(Stores.ROS1_NOETIC), get_typestore(Stores.ROS2_HUMBLE)


def stamp(index):
    return START + index * PERIOD


def header(store, index):
    time = store.types["builtin_interfaces/msg/Time"](*divmod(stamp(index), 10**9))
    return store.types["std_msgs/msg/Header"](*[index] * (store is ROS1), time, "optical")


def image(store, index, pixels, encoding="bgr8"):
    if encoding == "png":
        data = cv2.imencode(".png", pixels)[1].ravel()
        return store.types["sensor_msgs/msg/CompressedImage"](header(store, index), "png", data)
    data = np.frombuffer(pixels.tobytes(), np.uint8)
    fields = *pixels.shape[:2], encoding, 0, len(data) // len(pixels), data
    return store.types["sensor_msgs/msg/Image"](header(store, index), *fields)


def camera_info(store, index):
    k = np.array([[FOCAL, 0, 319.5], [0, FOCAL, 239.5], [0, 0, 1]])
    matrices = np.zeros(5), k.ravel(), np.eye(3).ravel(), np.c_[k, np.zeros(3)].ravel()
    roi = store.types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
    make = store.types["sensor_msgs/msg/CameraInfo"]
    return make(header(store, index), 480, 640, "plumb_bob", *matrices, 0, 0, roi)


def camera(frames, store=ROS2, depth=False, topic=CAMERA, encoding="bgr8", first=0):
    """Yield topic, time and message. Depth follows its image, as it does from a real camera."""
    for index, pixels in enumerate(frames, first):
        time = stamp(index) + DELAY
        yield topic, time, image(store, index, pixels, encoding)
        if depth:
            millimetres = np.full((120, 160), 1000 * RANGE, np.uint16)
            yield INFO, time + 1, camera_info(store, index)
            yield DEPTH, time + 2, image(store, index, millimetres, "16UC1")


def write_bag(path, messages, storage="MCAP", compression="NONE"):
    """Write a folder, or for the storage `ROS1` a file."""
    if storage == "ROS1":
        writer, store, serialize = rosbag1.Writer(path), ROS1, ROS1.serialize_ros1
        if compression != "NONE":
            writer.set_compression(writer.CompressionFormat[compression])
    else:
        writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
        store, serialize = ROS2, ROS2.serialize_cdr
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for topic, time, message in messages:
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=store)
            writer.write(connections[topic], time, serialize(message, kind))
    return path


def write_split_bag(path, parts, **options):
    """Write each list of messages as one file of a bag."""
    path.mkdir()
    merged, names = None, []
    for number, messages in enumerate(parts):
        part = write_bag(path.with_name(f"{path.name}_{number}"), messages, **options)
        metadata = yaml.safe_load((part / "metadata.yaml").read_text())
        facts = metadata["rosbag2_bagfile_information"]
        names += facts["relative_file_paths"]
        (part / names[-1]).rename(path / names[-1])
        if merged:
            merged["rosbag2_bagfile_information"]["topics_with_message_count"][0][
                "message_count"
            ] += facts["message_count"]
        merged = merged or metadata
    merged["rosbag2_bagfile_information"]["relative_file_paths"] = names
    (path / "metadata.yaml").write_text(yaml.safe_dump(merged))
    return path


def open_old_database(path, messages):
    """Write a `.db3` as Foxy does, with no definitions and a write-ahead log. Leave it open."""
    database = sqlite3.connect(path)
    database.executescript(
        """PRAGMA journal_mode = WAL;
        CREATE TABLE topics(id INTEGER PRIMARY KEY, name TEXT, type TEXT,
            serialization_format TEXT, offered_qos_profiles TEXT);
        CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id INTEGER, timestamp INTEGER,
            data BLOB);"""
    )
    kind = "sensor_msgs/msg/Image"
    database.execute("INSERT INTO topics VALUES (1, ?, ?, 'cdr', '')", (CAMERA, kind))
    for _, time, message in messages:
        row = time, bytes(ROS2.serialize_cdr(message, kind))
        database.execute("INSERT INTO messages VALUES (NULL, 1, ?, ?)", row)
    database.commit()
    return closing(database)
