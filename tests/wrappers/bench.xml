<!-- A three-joint arm with two fingers, and a drawer. The drawer's joint comes before the robot's,
     and the actuators are in another order than their joints. -->
<mujoco model="bench">
  <compiler angle="radian"/>
  <option timestep="0.004" integrator="implicitfast"/>
  <default>
    <joint damping="4" armature="0.05"/>
    <geom density="300"/>
    <position kp="200" inheritrange="1"/>
  </default>
  <worldbody>
    <body name="chest" pos="0.65 0 0.3">
      <body name="drawer">
        <joint name="drawer" type="slide" axis="-1 0 0" range="0 0.2"/>
        <geom type="box" size="0.08 0.1 0.03" pos="0.08 0 0"/>
        <site name="pull" pos="-0.02 0 0"/>
      </body>
    </body>
    <body name="upper_arm" pos="0 0 0.3">
      <joint name="shoulder" axis="0 0 1" range="-2 2"/>
      <geom type="capsule" size="0.02" fromto="0 0 0 0.2 0 0"/>
      <body name="forearm" pos="0.2 0 0">
        <joint name="elbow" axis="0 0 1" range="-2.2 2.2"/>
        <geom type="capsule" size="0.02" fromto="0 0 0 0.2 0 0"/>
        <body name="hand" pos="0.2 0 0">
          <joint name="wrist" axis="0 0 1" range="-2.4 2.4"/>
          <geom type="box" size="0.02 0.04 0.01" pos="0.03 0 0"/>
          <site name="pinch" pos="0.08 0 0"/>
          <body name="left_finger" pos="0.08 0.006 0">
            <joint name="left" type="slide" axis="0 1 0" range="0 0.03"/>
            <geom type="box" size="0.025 0.005 0.01"/>
          </body>
          <body name="right_finger" pos="0.08 -0.006 0">
            <joint name="right" type="slide" axis="0 -1 0" range="0 0.03"/>
            <geom type="box" size="0.025 0.005 0.01"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position name="right_servo" joint="right"/>
    <position name="wrist_servo" joint="wrist"/>
    <position name="shoulder_servo" joint="shoulder"/>
    <position name="left_servo" joint="left"/>
    <position name="elbow_servo" joint="elbow"/>
  </actuator>
</mujoco>
