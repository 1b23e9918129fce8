# The node's parameters, at their defaults. `gabor-ica detect` and `replay` read this file too.
# ROS cannot read an empty list, so those are commented out, with an example.
/**:
  ros__parameters:
    # Library file, read by configure and by ~/reload
    library: ""
    # Configure and activate at start
    autostart: true
    # Compressed: read image/compressed
    transport: raw
    # Compressed: read depth/compressedDepth
    depth_transport: raw
    # Reliability of the inputs; auto: that of their publishers
    reliability: auto
    # Frames that may wait while one is searched
    queue_size: 1
    # Search a frame only when ~/detect is called
    on_demand: false
    # Seconds that ~/detect waits for its inputs
    detect_timeout: 5.0
    # Take labelled boxes on ~/teach
    allow_teaching: false
    # Megabytes of recent frames that ~/teach can refer to
    teach_history: 256.0
    # Effort of teaching on ~/teach; 0: the library's own
    teach_effort: 0.0
    # Smallest size to find, in pixels; 0: as taught
    min_size: 0.0
    # Largest size to find, in pixels; 0: as taught
    max_size: 0.0
    # Size range of one label, as label=min,max
    # label_sizes: ["gear=60,200"]
    # Lowest score to report
    min_score: 0.5
    # Lowest score of one label, as label=score
    # label_min_scores: ["gear=0.7"]
    # Lowest share of the visible taught edges that must be found
    min_match: 0.0
    # Lowest share of an object that must be visible
    min_visible: 0.0
    # Most detections in a frame, the best first; 0: all
    max_detections: 0
    # Labels to report; empty: all
    # labels: [gear, bracket]
    # Region to search, as x0,y0,x1,y1; empty: the whole frame
    # roi: [0.0, 120.0, 640.0, 480.0]
    # Most threads that a frame may use
    threads: 1
    # What decodes raw images
    decoder: builtin
    # Bits that 16-bit images use, as 12; 0: estimated
    bit_depth: 0
    # Most frames to search a second, by their stamps; 0: all
    max_rate: 0.0
    # Publish boxes that turn with the object
    oriented_boxes: false
    # Follow objects across frames, and give each an id
    tracking: false
    # Frames running that show an object before it is reported
    track_confirm: 2
    # Share of its lowest score that a tracked object needs
    track_keep: 0.5
    # Seconds that a missed object's predicted box is reported
    track_hold: 0.05
    # Seconds that a hidden object keeps its id
    track_memory: 1.0
    # Whether images are distorted; auto: rectified if the topic's name says rect
    geometry: auto
    # Most seconds between a frame and its depth image
    depth_tolerance: 0.05
    # TF frame of the 3D results; empty: the image's
    target_frame: ""
    # Most seconds between two transforms that are interpolated
    tf_max_gap: 0.25
    # Range without depth: a,b,c,d of ax+by+cz+d=0 in the results' frame, in metres
    # table_plane: [0.0, 0.0, 1.0, -0.8]
    # Grasp from a pose, as label=x,y,z[,roll,pitch,yaw] in metres and degrees
    # grasp_offsets: ["gear=0,0,0.002,0,0,90"]
    # Publish a TF frame for each object placed in 3D
    publish_tf: true
    # Start of TF frame names; the node's namespace if unset
    # tf_prefix: "left/"
