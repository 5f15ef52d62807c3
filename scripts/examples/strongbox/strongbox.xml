<!-- A small arm and a strongbox. A bolt holds the box's lid shut, and under the lid is a dial. -->
<mujoco model="strongbox">
  <compiler angle="radian"/>
  <option timestep="0.004" integrator="implicitfast"/>
  <default>
    <geom type="box" density="400"/>
    <default class="steel"><geom rgba="0.35 0.42 0.5 1"/></default>
    <default class="brass"><geom rgba="0.85 0.65 0.2 1"/></default>
    <default class="arm">
      <joint damping="3" armature="0.05" axis="0 1 0" range="-2.6 2.6"/>
      <geom type="capsule" size="0.018" rgba="0.9 0.9 0.9 1"/>
      <position kp="80"/>
      <default class="finger">
        <joint type="slide" axis="0 1 0" damping="10"/>
        <geom type="box" size="0.01 0.004 0.028" rgba="0.2 0.2 0.2 1"/>
        <position kp="300"/>
      </default>
    </default>
  </default>
  <worldbody>
    <light pos="0.3 -0.5 1.5" dir="0 0.3 -1"/>
    <geom name="floor" type="plane" size="1 1 0.1" rgba="0.6 0.6 0.57 1"/>

    <body name="box" pos="0.3 -0.07 0" childclass="steel">
      <geom size="0.003 0.065 0.025" pos="-0.068 0 0.025"/>
      <geom size="0.003 0.065 0.025" pos="0.068 0 0.025"/>
      <geom size="0.071 0.003 0.025" pos="0 -0.068 0.025"/>
      <geom size="0.071 0.003 0.025" pos="0 0.068 0.025"/>
      <body name="lid" pos="0 0 0.056">
        <joint name="lid" type="slide" axis="0 1 0" range="0 0.14" damping="5" frictionloss="0.5"/>
        <geom size="0.071 0.071 0.004" rgba="0.5 0.6 0.7 1"/>
        <geom class="brass" type="cylinder" size="0.007 0.022" pos="-0.02 0.02 0.026"/>
      </body>
      <geom size="0.035 0.012 0.024" pos="0.11 0.086 0.024"/>
      <body name="bolt" pos="0.075 0.086 0.057" childclass="brass">
        <joint name="bolt" type="slide" axis="1 0 0" range="0 0.05" damping="5" frictionloss="1"/>
        <geom size="0.03 0.008 0.007"/>
        <geom type="cylinder" size="0.007 0.022" pos="0.02 0 0.029"/>
      </body>
      <body name="dial" pos="0 0 0.03">
        <joint name="dial" axis="0 0 1" range="0 1.2" damping="0.01" frictionloss="0.003" armature="0.001"/>
        <geom size="0.025 0.006 0.016" rgba="0.8 0.25 0.2 1"/>
      </body>
    </body>

    <body name="base" childclass="arm" pos="0 0 0.03">
      <joint name="pan" axis="0 0 1"/>
      <geom fromto="0 0 0 0 0 0.1"/>
      <body name="upper_arm" pos="0 0 0.12">
        <joint name="shoulder"/>
        <geom fromto="0 0 0 0 0 0.25"/>
        <body name="forearm" pos="0 0 0.25">
          <joint name="elbow"/>
          <geom fromto="0 0 0 0 0 0.2"/>
          <body name="wrist" pos="0 0 0.25">
            <joint name="bend"/>
            <geom type="sphere"/>
            <body name="palm" pos="0 0 0.02">
              <joint name="tilt" axis="1 0 0"/>
              <inertial pos="0 0 0" mass="0.02" diaginertia="1e-5 1e-5 1e-5"/>
              <body name="hand" pos="0 0 0.02">
                <joint name="roll" axis="0 0 1"/>
                <geom type="box" size="0.012 0.035 0.01" pos="0 0 0.01"/>
                <site name="pinch" pos="0 0 0.065"/>
                <body name="left_finger" childclass="finger" pos="0 0.004 0.05">
                  <joint name="left" range="0 0.03"/>
                  <geom/>
                </body>
                <body name="right_finger" childclass="finger" pos="0 -0.004 0.05">
                  <joint name="right" range="-0.03 0"/>
                  <geom/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position class="arm" joint="pan"/>
    <position class="arm" joint="shoulder"/>
    <position class="arm" joint="elbow"/>
    <position class="arm" joint="bend"/>
    <position class="arm" joint="tilt"/>
    <position class="arm" joint="roll"/>
    <position class="finger" joint="left" ctrlrange="0 0.03"/>
    <position class="finger" joint="right" ctrlrange="-0.03 0"/>
  </actuator>
</mujoco>
