"""Times MediaPipe Face Mesh on frames in a .npy file. Run by a Python that has release 0.10.21."""

import sys
import time

import mediapipe
import numpy as np

frames = np.load(sys.argv[1])
with mediapipe.solutions.face_mesh.FaceMesh(max_num_faces=4) as mesh:
    mesh.process(frames[0])
    start = time.process_time()
    faces = [len(mesh.process(frame).multi_face_landmarks or ()) for frame in frames]
    print((time.process_time() - start) / len(frames), np.mean(faces))
