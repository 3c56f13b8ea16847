"""Rotations, boxes, crops, the camera and the `Heads` record."""

from headwise.geometry.box_formats import parse_box_array, parse_boxes
from headwise.geometry.boxes import (
    BoxTransform,
    apply_nms,
    compute_box_centres,
    compute_iou,
    create_boxes,
)
from headwise.geometry.camera import Camera
from headwise.geometry.crops import CropSpec, crop_faces, parse_image, to_grey
from headwise.geometry.heads import Detections, Frame, Heads, Poses
from headwise.geometry.rotations import (
    ANGLE_NAMES,
    angles_from_300wlp,
    angles_from_matrices,
    angles_from_quaternions,
    angles_from_rotation,
    angles_to_300wlp,
    angles_to_matrices,
    angles_to_quaternions,
    angles_to_rotation,
    geodesic_degrees,
    mirror_angles,
    wrap_degrees,
)

__all__ = [
    "ANGLE_NAMES",
    "BoxTransform",
    "Camera",
    "CropSpec",
    "Detections",
    "Frame",
    "Heads",
    "Poses",
    "angles_from_300wlp",
    "angles_from_matrices",
    "angles_from_quaternions",
    "angles_from_rotation",
    "angles_to_300wlp",
    "angles_to_matrices",
    "angles_to_quaternions",
    "angles_to_rotation",
    "apply_nms",
    "compute_box_centres",
    "compute_iou",
    "create_boxes",
    "crop_faces",
    "geodesic_degrees",
    "mirror_angles",
    "parse_box_array",
    "parse_boxes",
    "parse_image",
    "to_grey",
    "wrap_degrees",
]
